# shellcheck shell=bash
# The throwaway host's file systems. Sourced by init, in the checkout, in a new mount namespace.

scratch=/mnt
root=$scratch/root

# An unlinked image leaves nothing behind however we are killed, and unlike tmpfs its pages are
# ordinary file pages, which matters to the memory tests.
mount_scratch() {
	local image
	image=$(mktemp /var/tmp/sandlock-rig.XXXXXX)
	if ! { truncate -s 32G "$image" && mkfs.ext4 -q -T largefile -N 400000 -m 0 \
		-O ^has_journal,^resize_inode "$image" &&
		mount -n -o loop,nobarrier,noinit_itable "$image" $scratch; }; then
		echo 'rig: no loop device; keeping files in memory instead'
		mount -n -t tmpfs -o mode=755 scratch $scratch
	fi
	rm -f "$image"
}

# overlay LOWER TARGET
overlay() {
	local layer=$scratch/layers/$2
	mkdir -p "$layer"/{upper,work} "$root/$2"
	mount -n -t overlay -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work" overlay \
		"$root/$2"
}

# plain TARGET MODE: an empty folder that is no overlay, and so can hold an overlay's upper layer.
plain() {
	mkdir -p "$scratch/plain/$1" "$root/$1"
	chmod "$2" "$scratch/plain/$1"
	mount -n --bind "$scratch/plain/$1" "$root/$1"
}

mount_dev() {
	local dev=$root/dev node number
	mount -n -t tmpfs -o mode=755,nosuid dev $dev
	for node in null zero full random urandom tty ptmx fuse loop-control; do
		[[ ! -e /dev/$node ]] || cp -a /dev/$node $dev
	done
	# The kernel adds nodes for new loop devices to the real /dev only.
	for number in {0..63}; do
		mknod -m 600 "$dev/loop$number" b 7 "$number"
	done
	mkdir $dev/{net,pts,shm}
	# With the mode that udev gives it.
	mknod -m 666 $dev/net/tun c 10 200
	mount -n -t devpts -o newinstance,gid=5,mode=620,ptmxmode=666 devpts $dev/pts
	mount -n -t tmpfs -o mode=1777,nosuid,nodev shm $dev/shm
	ln -s /proc/self/fd $dev/fd
	ln -s /proc/self/fd/0 $dev/stdin
	ln -s /proc/self/fd/1 $dev/stdout
	ln -s /proc/self/fd/2 $dev/stderr
}

switch_to_throwaway_root() {
	local folder
	mount_scratch
	mkdir -p $root/{dev,home,mnt,proc,root,run,srv,sys,tmp}
	mount -n --bind $root $root
	chmod 700 $root/root
	chmod 1777 $root/tmp

	for folder in /etc /usr /var /opt /bin /sbin /lib*; do
		if [[ -L $folder ]]; then
			cp -a "$folder" $root
		elif [[ -d $folder ]]; then
			overlay "$folder" "$folder"
		fi
	done
	# By way of the working directory, since the checkout's path may be hidden by now.
	overlay . src
	plain var/lib/sandlock 755
	plain var/tmp 1777
	plain var/log 755
	plain var/spool 755

	mount_dev
	mount -n -t tmpfs -o mode=755,nosuid,nodev run $root/run
	mount -n -t proc -o nosuid,nodev,noexec proc $root/proc
	# With no cgroup trees beneath it, so that nothing can alter the host's.
	mount -n -t sysfs -o ro,nosuid,nodev,noexec sysfs $root/sys

	cd $root || return
	pivot_root . mnt
	umount -n --lazy /mnt
	# As under systemd. These are new peer groups: nothing reaches the real host.
	mount --make-rshared /
	cd /src || return
}
