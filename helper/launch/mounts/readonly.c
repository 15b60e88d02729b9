/*
 * Landlock does not govern chmod, chown, utimes or extended attributes. A read-only mount does, so
 * under an allow-list everything is made one, and the writable paths are mounted back on top.
 */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

static bool applies(const struct builder *b)
{
	return builder_has_mounts(b) && builder_has_allow_list(b) && b->handled.files;
}

int readonly_spare(struct builder *b, int fd)
{
	struct writable *list, *added;
	char path[PATH_MAX];
	struct stat status;

	if (!applies(b))
		return 0;
	if (fstat(fd, &status) < 0)
		return -1;
	/* Devices, sockets and pipes can be written on a read-only mount. */
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return 0;
	list = reallocarray(b->writable, b->writable_count + 1, sizeof(*list));
	if (!list)
		return -1;
	b->writable = list;
	if (path_canonical(fd, path) < 0)
		return -1;
	added = &list[b->writable_count++];
	*added = (struct writable){ strdup(path), fcntl(fd, F_DUPFD_CLOEXEC, 0), -1 };
	return added->path && added->fd >= 0 ? 0 : -1;
}

/* Files cannot be linked or renamed from one mount to another, so there are as few as possible. */
static bool is_beneath_another(const struct builder *b, size_t i)
{
	const char *path = b->writable[i].path;

	for (size_t j = 0; j < b->writable_count; j++)
		if (path_within(path, b->writable[j].path) &&
		    (j < i || strcmp(path, b->writable[j].path) != 0))
			return true;
	return false;
}

/* Owning these is enough to write them, and root owns them with no capability at all. */
static int protect_kernel_settings(struct builder *b)
{
	static const char *const paths[] = { "/proc/sys",  "/proc/sysrq-trigger",
					     "/proc/irq",  "/proc/bus",
					     "/proc/fs",   "/proc/acpi",
					     "/proc/scsi", "/proc/driver" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO_CLOSE int mount = mount_clone(AT_FDCWD, paths[i]);

		if (mount < 0 && errno == ENOENT)
			continue;
		if (mount < 0 || mount_restrict(mount, "", MOUNT_ATTR_RDONLY) < 0 ||
		    mount_attach(mount, AT_FDCWD, paths[i]) < 0)
			return fail_errno(b->err, "cannot make %s read-only", paths[i]);
	}
	return 0;
}

int readonly_apply(struct builder *b)
{
	if (!applies(b))
		return 0;
	/* The copies are taken first, and so keep the flags that the host gave them. */
	for (size_t i = 0; i < b->writable_count; i++) {
		struct writable *item = &b->writable[i];

		if (strcmp(item->path, "/") == 0)
			return 0;
		if (!is_beneath_another(b, i) && (item->mount = mount_clone(item->fd, "")) < 0)
			return fail_errno(b->err, "cannot keep %s writable", item->path);
	}
	if (mount_restrict(AT_FDCWD, "/", MOUNT_ATTR_RDONLY) < 0)
		return fail_errno(b->err, "cannot make the file systems read-only");
	for (size_t i = 0; i < b->writable_count; i++) {
		const struct writable *item = &b->writable[i];

		if (item->mount >= 0 && mount_attach(item->mount, item->fd, "") < 0)
			return fail_errno(b->err, "cannot keep %s writable", item->path);
	}
	return b->user.uid == 0 ? protect_kernel_settings(b) : 0;
}
