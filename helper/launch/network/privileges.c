/* Placing a process of the network walls, and taking its privileges away. */
#include "launch/network/privileges.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "launch/cgroup/systemd.h"
#include "launch/cgroup/tree.h"
#include "lib/base/caps.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

int process_drop_privileges(const struct rights *who, uint64_t capabilities)
{
	if (who && identity_become_with_caps(who) < 0)
		return -1;
	if (caps_set(&(struct caps){ capabilities, capabilities, capabilities }) < 0)
		return -1;
	for (unsigned long cap = 0; cap < 64; cap++)
		if (capabilities & CAP_BIT(cap) &&
		    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, cap, 0L, 0L) < 0)
			return -1;
	return prctl(PR_SET_DUMPABLE, 0L) < 0 ? -1 : prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
}

int process_join_owner(int network)
{
	AUTO_CLOSE int owner = ioctl(network, NS_GET_USERNS);

	return owner < 0 ? -1 : setns(owner, CLONE_NEWUSER);
}

int process_move_beside(pid_t pid, pid_t supervisor)
{
	char theirs[PATH_MAX], ours[PATH_MAX], file[PATH_MAX + 32];

	if (!systemd_is_running() || !cgroup_v2_is_mounted())
		return 0;
	if (!cgroup_of(supervisor, theirs, sizeof(theirs)) || !cgroup_of(pid, ours, sizeof(ours)))
		return -1;
	if (strcmp(theirs, ours) == 0 || geteuid() != 0)
		return 0;
	text_format(file, sizeof(file), "/sys/fs/cgroup%s/cgroup.procs", theirs);
	return fd_write_file(AT_FDCWD, file, "%d", pid);
}
