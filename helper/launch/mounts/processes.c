/* hide_processes: a /proc of the login's own. */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"

int processes_hide(struct builder *b)
{
	AUTO_CLOSE int proc = -1;

	if (!spec_number(b->spec, SET_HIDE_PROCESSES))
		return 0;
	if (!b->has_mounts)
		return builder_cannot(b, SET_HIDE_PROCESSES, b->no_mounts);
	/* Unlike "invisible", this makes no exception for the members of group 0. */
	proc = mount_new("proc", MOUNT_OPTIONS("source", "proc", "hidepid", "ptraceable"),
			 MOUNT_INERT | MOUNT_ATTR_NOEXEC);
	if (proc < 0 && (errno == EPERM || errno == EACCES))
		return builder_cannot(b, SET_HIDE_PROCESSES,
				      "only the host's root may mount a /proc");
	if (proc < 0 || mount_replace(proc, AT_FDCWD, "/proc") < 0)
		return fail_errno(b->err, "hide_processes: cannot mount /proc");
	/* The names of an account's keys outlast its processes, and could hold notes. */
	return denied_close_one(b, "/proc/keys");
}
