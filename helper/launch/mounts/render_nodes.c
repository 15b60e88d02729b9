/*
 * ROCm opens the render node of every GPU that sysfs lists. It passes over one that is absent, and
 * gives up on all of them at an EACCES. So /dev/dri holds only the nodes that gpu_devices allows.
 */
#include <string.h>

#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

#define DRI "/dev/dri"

static bool is_chosen(const struct builder *b)
{
	return builder_given(b, SET_GPU_DEVICES) &&
	       spec_number(b->spec, SET_GPU_DEVICES) != GPUS_ALL;
}

/* A user namespace has its costs, so an ordinary user's run takes one only where ROCm could run. */
bool render_nodes_want_mounts(const struct builder *b)
{
	return is_chosen(b) && access(geteuid() == 0 ? DRI : "/dev/kfd", F_OK) == 0;
}

static int keep_node(int folder, const struct grant *grant)
{
	AUTO_CLOSE int place = mount_point_make(folder, grant->path + strlen(DRI), 0755, S_IFREG);

	return place < 0 ? -1 : mount_bind(grant->fd, 0, place, "");
}

int render_nodes_hide(struct builder *b)
{
	AUTO_CLOSE int folder = -1;

	if (!is_chosen(b) || !b->has_mounts || !b->handled.files ||
	    !rights_allow(AT_FDCWD, DRI, F_OK))
		return 0;
	folder = mount_point_folder();
	if (folder < 0 || mount_attach(folder, AT_FDCWD, DRI) < 0)
		return fail_errno(b->err, "gpu_devices: cannot cover " DRI);
	for (size_t i = 0; i < b->grants.count; i++) {
		const struct grant *grant = &b->grants.items[i];

		if (!grant->folder && path_within(grant->path, DRI) && keep_node(folder, grant) < 0)
			return fail_errno(b->err, "gpu_devices: cannot mount %s", grant->path);
	}
	if (mount_restrict(folder, "", MOUNT_ATTR_RDONLY) < 0)
		return fail_errno(b->err, "gpu_devices: cannot make " DRI " read-only");
	return 0;
}
