/* What the supervisor gives up. */
#include "supervisor/harden.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "lib/base/caps.h"
#include "lib/base/fd.h"
#include "lib/base/own_limits.h"
#include "lib/base/syscalls.h"

/* Ahead of any user's processes, however many of them are runnable. */
#define SUPERVISOR_NICE (-10)
#define SUPERVISOR_OOM_SCORE (-900)
#define INSPECT_CAPS (CAP_BIT(CAP_SYS_PTRACE) | CAP_BIT(CAP_DAC_READ_SEARCH))

static void suggest(const char *path, int value)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		(void)dprintf(fd, "%d", value);
}

/* All of this is as far as the host allows: without the capability, each call changes nothing. */
static void shed_limits(void)
{
	cpu_set_t all;

	own_limits_lift();
	CPU_ZERO(&all);
	for (int core = 0; core < CPU_SETSIZE; core++)
		CPU_SET(core, &all);
	(void)sched_setaffinity(0, sizeof(all), &all);
	(void)sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
	(void)setpriority(PRIO_PROCESS, 0, SUPERVISOR_NICE);
	/* Where the scheduler groups by session, it is the session's nice value that counts. */
	suggest("/proc/self/autogroup", SUPERVISOR_NICE);
	suggest("/proc/self/oom_score_adj", SUPERVISOR_OOM_SCORE);
}

int harden_detach(struct error *err)
{
	sigset_t all;

	sigfillset(&all);
	/* An ignored SIGCHLD would hide the stops of tracees. */
	if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
	    setsid() < 0 || chdir("/") < 0 || fd_silence_stdio() < 0 ||
	    prctl(PR_SET_NAME, "sandlock-superv") < 0)
		return fail_errno(err, "the supervisor cannot detach");
	shed_limits();
	return 0;
}

static int become(const struct system_account *system, const struct account *user,
		  struct caps *caps, struct error *err)
{
	if (!(caps->permitted & CAP_BIT(CAP_KILL)))
		return fail(err, "this host cannot supervise a login: it lacks CAP_KILL");
	if (prctl(PR_SET_KEEPCAPS, 1L) < 0 || setgroups(1, &system->gid) < 0 ||
	    setresgid(system->gid, system->gid, system->gid) < 0 ||
	    setresuid(system->uid, system->uid, system->uid) < 0 || prctl(PR_SET_KEEPCAPS, 0L) < 0)
		return fail_errno(err, "the supervisor cannot become " SANDLOCK_ACCOUNT);
	if ((caps->permitted & INSPECT_CAPS) == INSPECT_CAPS)
		return 0;
	/*
	 * A plain container lacks these. The user's file-system ids open the same files in /proc,
	 * and unlike an effective uid give the user no hold on this process.
	 */
	caps->effective = caps->permitted;
	if (caps_set(caps) < 0)
		return fail_errno(err, "the supervisor cannot keep its capabilities");
	(void)setfsgid(user->gid);
	(void)setfsuid(user->uid);
	if ((gid_t)setfsgid((gid_t)-1) != user->gid || (uid_t)setfsuid((uid_t)-1) != user->uid)
		return fail(err, "the supervisor cannot take the user's file-system ids");
	return 0;
}

int harden_drop_privileges(const struct system_account *system, const struct spec *spec,
			   struct error *err)
{
	/* Each is switched on for one call: see affinity.c, cgroup.c, shared_memory.c, brk_limit.c.
	 */
	uint64_t on_demand = CAP_BIT(CAP_SYS_NICE) | CAP_BIT(CAP_CHECKPOINT_RESTORE);
	struct caps caps;

	if (caps_get(&caps) < 0)
		return fail_errno(err, "cannot read capabilities");
	if (system && become(system, &spec->account, &caps, err) < 0)
		return -1;
	caps.effective = caps.permitted & (CAP_BIT(CAP_KILL) | INSPECT_CAPS);
	if (spec_limited(spec, SET_MAX_MEMORY) && spec_number(spec, SET_CGROUP) != CGROUP_OFF)
		on_demand |= CAP_BIT(CAP_SYS_RESOURCE);
	caps.permitted = caps.effective | (caps.permitted & on_demand);
	caps.inheritable = 0;
	if (caps_set(&caps) < 0 || prctl(PR_SET_DUMPABLE, 0L) < 0)
		return fail_errno(err, "the supervisor cannot drop its privileges");
	return 0;
}

/* clang-format off */
static const char *const allowed[] = {
	/* The loop, and its clients. */
	"epoll_wait", "epoll_pwait", "epoll_ctl", "poll", "ppoll", "ioctl", "read", "write",
	"recvmsg", "sendmsg", "sendto", "accept4", "connect", "getsockopt", "close", "close_range",
	/* /proc, terminals and the view. */
	"openat", "getdents64", "newfstatat", "fstat", "statx", "readlink", "readlinkat", "lseek",
	"pread64", "pwrite64", "ftruncate", "fchmod", "fcntl", "memfd_create", "unlinkat", "sysinfo",
	"fstatfs",
	/* The history. */
	"fallocate",
	/* The overrides. */
	"fsync", "renameat", "renameat2",
	/* The members. */
	"pidfd_open", "pidfd_send_signal", "pidfd_getfd", "kill", "tgkill", "ptrace", "waitid", "wait4",
	"process_vm_readv", "process_vm_writev", "kcmp", "prlimit64", "sched_getaffinity",
	"sched_setaffinity", "capget", "capset", "getrusage",
	/* Time and signals. */
	"clock_gettime", "clock_getres", "clock_nanosleep", "timer_create", "timer_settime",
	"timer_delete", "timerfd_settime", "setitimer", "time", "rt_sigaction", "rt_sigprocmask",
	"rt_sigreturn", "restart_syscall",
	/* The keeper, and libc. */
	"clone", "pipe2", "prctl", "set_robust_list", "brk", "mmap", "mremap", "munmap", "madvise",
	"futex", "getpid", "geteuid", "gettid", "getrandom", "exit", "exit_group",
#if __SIZEOF_LONG__ == 4
	"fstatfs64",
	"mmap2", "geteuid32", "fstatat64", "fstat64", "fcntl64", "_llseek", "ftruncate64", "sigreturn", "send",
	"clock_gettime64", "clock_getres_time64", "clock_nanosleep_time64", "timer_settime64",
	"timerfd_settime64", "ppoll_time64", "futex_time64",
#endif
};
/* clang-format on */

int harden_filter(struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) : -ENOMEM;

	for (size_t i = 0; i < ARRAY_SIZE(allowed) && result == 0; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
					  seccomp_syscall_resolve_name(allowed[i]), 0);
	if (result == 0)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
					  SCMP_A0(SCMP_CMP_EQ, AF_UNIX, 0));
	if (result == 0)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SYS_process_mrelease, 0);
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? fail_errno(err, "the supervisor cannot install its seccomp filter") : 0;
}
