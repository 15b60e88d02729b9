# shellcheck shell=bash
# What runs on the throwaway host: the product, accounts, syslog and sshd. Sourced by init.

set_up_network() {
	hostname lab
	ip link set lo up
	rm -f /etc/hosts /etc/resolv.conf
	echo '127.0.0.1 localhost lab' > /etc/hosts
	: > /etc/resolv.conf
}

install_product() {
	rm -rf /etc/sandlock.conf /etc/sandlock.d
	make -s -j"$(nproc)" BUILD="$BUILD" install install-test-programs
	sed -i '/pam_sandlock/d' /etc/pam.d/*
	# Debian's runuser stack includes neither of the common ones.
	echo 'session required pam_sandlock.so' | tee -a > /dev/null \
		/etc/pam.d/{common-session,common-session-noninteractive,runuser}
}

# The kernel counts RLIMIT_NPROC by uid across namespaces, so each instance draws its own uids.
add_accounts() {
	local uid=$((20000 + RANDOM % 3000 * 10)) entry user
	for entry in student1:students student2:students student3:students staff1:staff; do
		user=${entry%:*}
		while getent passwd $((++uid)) > /dev/null; do :; done
		! getent passwd "$user" > /dev/null || userdel --force "$user"
		groupadd --force "${entry#*:}"
		useradd --create-home --no-log-init --uid "$uid" --shell /bin/bash --password '*' \
			--groups "${entry#*:}" "$user"
	done
}

start_sshd() {
	mkdir -p /run/sshd /root/.ssh
	rm -rf /etc/ssh/*
	cp tests/rig/{ssh,sshd}_config /etc/ssh
	ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/host_key
	ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
	cp /root/.ssh/id_ed25519.pub /etc/ssh/authorized_keys
	echo "* $(cat /etc/ssh/host_key.pub)" > /etc/ssh/ssh_known_hosts
	chmod 644 /etc/ssh/{ssh_config,sshd_config,authorized_keys}
	/usr/sbin/sshd
	# sshd detaches before it listens, and writes this file after.
	for _ in {1..500}; do
		[[ ! -s /run/sshd.pid ]] || return 0
		sleep 0.02
	done
	cat /var/log/syslog
	return 1
}

set_up_host() {
	local records
	mkdir -m 1777 /run/lock
	for records in /run/utmp /var/log/{wtmp,lastlog}; do
		install -m 664 -g utmp /dev/null "$records"
	done
	# The real host's jobs must not run here when a test starts cron.
	rm -rf /etc/crontab /etc/cron.d/*
	set_up_network
	# The product drops a log line rather than wait, and the default queue holds ten.
	echo 4096 > /proc/sys/net/unix/max_dgram_qlen
	tests/rig/syslogd
	install_product
	add_accounts
	start_sshd
	touch /run/sandlock-rig
}
