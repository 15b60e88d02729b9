/* Mounting by descriptor. */
#include "lib/base/mount.h"

#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <sys/syscall.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"

static int configure(int context, const char *const *options, int command)
{
	for (; options[0]; options += 2)
		if (syscall(SYS_fsconfig, context,
			    options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, options[0],
			    options[1], 0) < 0)
			return -1;
	return (int)syscall(SYS_fsconfig, context, command, NULL, NULL, 0);
}

int mount_new(const char *type, const char *const *options, unsigned int attributes)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

	if (context < 0 || configure(context, options, FSCONFIG_CMD_CREATE) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

int mount_reconfigure(int mount, const char *const *options)
{
	AUTO_CLOSE int context =
		(int)syscall(SYS_fspick, mount, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);

	return context < 0 ? -1 : configure(context, options, FSCONFIG_CMD_RECONFIGURE);
}

int mount_clone(int dir, const char *path)
{
	return (int)syscall(SYS_open_tree, dir, path,
			    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
}

static int change_tree(int dir, const char *path, struct mount_attr change)
{
	return (int)syscall(SYS_mount_setattr, dir, path, AT_EMPTY_PATH | AT_RECURSIVE, &change,
			    sizeof(change));
}

int mount_restrict(int dir, const char *path, unsigned int attributes)
{
	return attributes ? change_tree(dir, path, (struct mount_attr){ .attr_set = attributes })
			  : 0;
}

int mount_propagate(int mount, unsigned int type)
{
	return change_tree(mount, "", (struct mount_attr){ .propagation = type });
}

int mount_attach(int mount, int dir, const char *path)
{
	return (int)syscall(SYS_move_mount, mount, "", dir, path,
			    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int mount_clone_as(int dir, const char *path, unsigned int attributes)
{
	AUTO_CLOSE int mount = mount_clone(dir, path);

	return mount < 0 || mount_restrict(mount, "", attributes) < 0 ? -1 : take_fd(&mount);
}

int mount_bind(int file, unsigned int attributes, int dir, const char *path)
{
	AUTO_CLOSE int mount = mount_clone_as(file, "", attributes);

	return mount < 0 ? -1 : mount_attach(mount, dir, path);
}

bool mount_is_top(int fd)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) == 0 &&
	       status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Takes away all that is mounted on a canonical path. Returns whether there was anything. */
static bool unmount(const char *path)
{
	for (bool any = false;; any = true) {
		AUTO_CLOSE int top =
			path_open(AT_FDCWD, path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);

		if (top < 0 || !mount_is_top(top) || umount2(path_of_fd(top).text, MNT_DETACH) < 0)
			return any;
	}
}

static void unmount_beneath(const char *path)
{
	AUTO_FCLOSE FILE *table = fopen("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	struct mntent entry;

	while (table && getmntent_r(table, &entry, line, sizeof(line)))
		if (path_within(entry.mnt_dir, path))
			(void)unmount(entry.mnt_dir);
}

/* What cannot be unmounted is hidden all the same, so only the last step can fail. */
int mount_replace(int mount, int dir, const char *path)
{
	AUTO_CLOSE int place =
		path[0] ? path_open(dir, path, O_PATH, RESOLVE_NO_SYMLINKS) : dup(dir);
	char real[PATH_MAX];

	if (place < 0 || path_canonical(place, real) < 0)
		return -1;
	if (!mount_is_top(place) || !unmount(real)) {
		unmount_beneath(real);
		return mount_attach(mount, place, "");
	}
	fd_close(&place);
	place = path_open(AT_FDCWD, real, O_PATH, RESOLVE_NO_SYMLINKS);
	return place < 0 ? -1 : mount_attach(mount, place, "");
}

int mount_drop_beneath(int root)
{
	if (fchdir(root) < 0)
		return -1;
	if (syscall(SYS_pivot_root, ".", ".") < 0)
		return errno == EINVAL ? 0 : -1;
	return umount2(".", MNT_DETACH);
}

int mount_unshare(void)
{
	if (unshare(CLONE_NEWNS) < 0)
		return -1;
	return change_tree(AT_FDCWD, "/", (struct mount_attr){ .propagation = MS_SLAVE });
}
