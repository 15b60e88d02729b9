/* Detaching a process of the network walls, and taking its privileges away. */
#include "launch/network/process.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "launch/cgroup/create.h"
#include "launch/cgroup/systemd.h"
#include "lib/base/caps.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

int process_detach(const int *keep, size_t count)
{
	sigset_t blocked;

	/* Blocked and not ignored: Debian 12's pasta does not start if it is ignored. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGPIPE);
	if (setsid() < 0 || chdir("/") < 0 || signal(SIGPIPE, SIG_DFL) == SIG_ERR ||
	    sigprocmask(SIG_SETMASK, &blocked, NULL) < 0 || fd_silence_stdio() < 0)
		return -1;
	return fd_close_others(keep, count);
}

int process_become(uid_t uid, gid_t gid)
{
	if (prctl(PR_SET_KEEPCAPS, 1L) < 0 || setgroups(0, NULL) < 0 ||
	    setresgid(gid, gid, gid) < 0)
		return -1;
	return setresuid(uid, uid, uid);
}

int process_keep(uint64_t capabilities)
{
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
	AUTO_CLOSE int members = -1;

	if (!systemd_is_running() || !cgroup_v2_is_mounted())
		return 0;
	if (!cgroup_of(supervisor, theirs, sizeof(theirs)) || !cgroup_of(pid, ours, sizeof(ours)))
		return -1;
	if (strcmp(theirs, ours) == 0 || geteuid() != 0)
		return 0;
	text_format(file, sizeof(file), "/sys/fs/cgroup%s/cgroup.procs", theirs);
	members = open(file, O_WRONLY | O_CLOEXEC);
	return members < 0 || dprintf(members, "%d", pid) < 0 ? -1 : 0;
}
