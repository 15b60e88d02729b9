/* Under an allow-list, a run of root's must not write the kernel's settings in /proc. */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"

/* Root owns these files, and so could write them even without any capability. */
int kernel_settings_protect(struct builder *b)
{
	static const char *const paths[] = { "/proc/sys",  "/proc/sysrq-trigger",
					     "/proc/irq",  "/proc/bus",
					     "/proc/fs",   "/proc/acpi",
					     "/proc/scsi", "/proc/driver" };

	if (b->user.uid != 0 || !builder_limits_writing(b))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO_CLOSE int mount = mount_clone_as(AT_FDCWD, paths[i], MOUNT_ATTR_RDONLY);

		if (mount < 0 && errno == ENOENT)
			continue;
		if (mount < 0 || mount_replace(mount, AT_FDCWD, paths[i]) < 0)
			return fail_errno(b->err, "cannot make %s read-only", paths[i]);
	}
	return 0;
}
