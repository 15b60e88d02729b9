/*
 * Landlock does not govern chmod, chown, utimes or extended attributes. A read-only mount does, so
 * under an allow-list everything is made one, and the writable paths are mounted back on top.
 */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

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

static int remount(struct builder *b)
{
	const char *outer = NULL;

	grants_sort(&b->grants);
	/* The copies are taken first, and so keep the flags that the host gave them. */
	for (size_t i = 0; i < b->grants.count; i++) {
		struct grant *grant = &b->grants.items[i];

		/* Files cannot be linked or renamed from one mount to another, so there are few. */
		if (!grant->writable || (outer && path_within(grant->path, outer)))
			continue;
		outer = grant->path;
		grant->mount = mount_clone(grant->fd, "");
		if (grant->mount < 0 || noexec_mark(b, grant->mount) < 0)
			return fail_errno(b->err, "cannot keep %s writable", grant->path);
	}
	if (mount_restrict(AT_FDCWD, "/", MOUNT_ATTR_RDONLY) < 0)
		return fail_errno(b->err, "cannot make the file systems read-only");
	for (size_t i = 0; i < b->grants.count; i++) {
		const struct grant *grant = &b->grants.items[i];

		if (grant->mount >= 0 && mount_attach(grant->mount, grant->fd, "") < 0)
			return fail_errno(b->err, "cannot keep %s writable", grant->path);
	}
	return 0;
}

int readonly_apply(struct builder *b, const char *cwd)
{
	if (!builder_limits_writing(b))
		return 0;
	if ((builder_has_tree(b) ? tree_build(b, cwd) : remount(b)) < 0)
		return -1;
	return b->user.uid == 0 ? protect_kernel_settings(b) : 0;
}
