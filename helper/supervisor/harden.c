/* What the supervisor gives up. */
#include "supervisor/harden.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "lib/base/caps.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/syscalls.h"

/* Ahead of any user's processes, however many of them are runnable. */
#define SUPERVISOR_NICE (-10)
#define SUPERVISOR_OOM_SCORE (-900)
#define INSPECT_CAPS (CAP_BIT(CAP_SYS_PTRACE) | CAP_BIT(CAP_DAC_READ_SEARCH))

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
	(void)fd_write_file(AT_FDCWD, "/proc/self/autogroup", "%d", SUPERVISOR_NICE);
	(void)fd_write_file(AT_FDCWD, "/proc/self/oom_score_adj", "%d", SUPERVISOR_OOM_SCORE);
}

int harden_detach(struct error *err)
{
	sigset_t all;

	sigfillset(&all);
	/* An ignored SIGCHLD would hide the stops of tracees. */
	if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
	    setsid() < 0 || chdir("/") < 0 || fd_silence_stdio() < 0)
		return fail_errno(err, "the supervisor cannot detach");
	shed_limits();
	return 0;
}

static int become(const struct supervisor_setup *setup, struct caps *caps, struct error *err)
{
	const struct rights system = { .uid = setup->system_uid,
				       .gid = setup->system_gid,
				       .groups = &setup->system_gid,
				       .group_count = 1 };

	if (!(caps->permitted & CAP_BIT(CAP_KILL)))
		return fail(err, "this host cannot supervise a login: it lacks CAP_KILL");
	if (system.uid == 0)
		return fail(err, "the supervisor of a login must not stay root");
	if (identity_become_with_caps(&system) < 0)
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
	if (rights_set_file_ids(setup->uid, setup->gid) < 0)
		return fail(err, "the supervisor cannot take the user's file-system ids");
	return 0;
}

int harden_drop_privileges(const struct supervisor_setup *setup, bool is_login, struct error *err)
{
	/* Each is on for one call only: see affinity.c, shared_memory.c and budget/cgroup/. */
	uint64_t on_demand = CAP_BIT(CAP_SYS_NICE) | CAP_BIT(CAP_CHECKPOINT_RESTORE);
	struct caps caps;

	if (caps_get(&caps) < 0)
		return fail_errno(err, "cannot read capabilities");
	if (is_login && become(setup, &caps, err) < 0)
		return -1;
	caps.effective = caps.permitted & (CAP_BIT(CAP_KILL) | INSPECT_CAPS);
	if (setup->limits_brk)
		on_demand |= CAP_BIT(CAP_SYS_RESOURCE);
	/* For inputs/streams.c, in root's run as another account. */
	if (!is_login && setup->uid != geteuid())
		on_demand |= CAP_BIT(CAP_DAC_OVERRIDE);
	caps.permitted = caps.effective | (caps.permitted & on_demand);
	caps.inheritable = 0;
	if (caps_set(&caps) < 0 || prctl(PR_SET_DUMPABLE, 0L) < 0)
		return fail_errno(err, "the supervisor cannot drop its privileges");
	return 0;
}

/* clang-format off */
/* A call that this architecture lacks has a negative number. */
static const int allowed[] = {
	/* The loop, and its clients. */
	SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(epoll_ctl), SCMP_SYS(poll),
	SCMP_SYS(ppoll), SCMP_SYS(ioctl), SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(recvmsg),
	SCMP_SYS(sendmsg), SCMP_SYS(sendto), SCMP_SYS(accept4), SCMP_SYS(connect),
	SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(shutdown), SCMP_SYS(close),
	SCMP_SYS(close_range),
	/* /proc, terminals and the view. */
	SCMP_SYS(openat), SCMP_SYS(getdents64), SCMP_SYS(newfstatat), SCMP_SYS(fstat),
	SCMP_SYS(statx), SCMP_SYS(readlink), SCMP_SYS(readlinkat), SCMP_SYS(lseek),
	SCMP_SYS(pread64), SCMP_SYS(pwrite64), SCMP_SYS(ftruncate), SCMP_SYS(fchmod),
	SCMP_SYS(fcntl), SCMP_SYS(memfd_create), SCMP_SYS(unlinkat), SCMP_SYS(sysinfo),
	SCMP_SYS(fstatfs), SYS_openat2,
	/* The history. */
	SCMP_SYS(fallocate),
	/* The overrides. */
	SCMP_SYS(fsync), SCMP_SYS(renameat), SCMP_SYS(renameat2),
	/* The cgroups of runs. */
	SCMP_SYS(mkdirat),
	/* The members. */
	SCMP_SYS(pidfd_open), SCMP_SYS(pidfd_send_signal), SYS_pidfd_getfd, SCMP_SYS(kill),
	SCMP_SYS(tgkill), SCMP_SYS(ptrace), SCMP_SYS(waitid), SCMP_SYS(wait4),
	SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev), SCMP_SYS(kcmp),
	SCMP_SYS(prlimit64), SCMP_SYS(sched_getaffinity), SCMP_SYS(sched_setaffinity),
	SCMP_SYS(capget), SCMP_SYS(capset), SCMP_SYS(getrusage),
	SCMP_SYS(getsid), SYS_process_mrelease,
	/* Time and signals. */
	SCMP_SYS(clock_gettime), SCMP_SYS(clock_getres), SCMP_SYS(clock_nanosleep),
	SCMP_SYS(timer_create), SCMP_SYS(timer_settime), SCMP_SYS(timer_delete),
	SCMP_SYS(timerfd_settime), SCMP_SYS(setitimer), SCMP_SYS(time), SCMP_SYS(rt_sigaction),
	SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
	/* The keeper, and libc. */
	SCMP_SYS(clone), SCMP_SYS(socketpair), SCMP_SYS(prctl), SCMP_SYS(set_robust_list),
	SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(madvise),
	SCMP_SYS(futex), SCMP_SYS(getpid), SCMP_SYS(geteuid), SCMP_SYS(gettid), SCMP_SYS(getrandom),
	SCMP_SYS(exit), SCMP_SYS(exit_group),
#if __SIZEOF_LONG__ == 4
	SCMP_SYS(fstatfs64), SCMP_SYS(mmap2), SCMP_SYS(geteuid32), SCMP_SYS(fstatat64),
	SCMP_SYS(fstat64), SCMP_SYS(fcntl64), SCMP_SYS(_llseek), SCMP_SYS(ftruncate64),
	SCMP_SYS(sigreturn), SCMP_SYS(send), SCMP_SYS(clock_gettime64),
	SCMP_SYS(clock_getres_time64), SCMP_SYS(clock_nanosleep_time64), SCMP_SYS(timer_settime64),
	SCMP_SYS(timerfd_settime64), SCMP_SYS(ppoll_time64), SCMP_SYS(futex_time64),
#endif
};
/* clang-format on */

#ifdef SYS_socketcall
/* Where libc may make these through socketcall(). */
static const int socket_calls[] = { SYS_RECVMSG,    SYS_SENDMSG,    SYS_SENDTO,	    SYS_SEND,
				    SYS_ACCEPT4,    SYS_CONNECT,    SYS_GETSOCKOPT, SYS_SOCKET,
				    SYS_SOCKETPAIR, SYS_SETSOCKOPT, SYS_SHUTDOWN };
#define SOCKET_CALL_COUNT ARRAY_SIZE(socket_calls)
#else
#define SOCKET_CALL_COUNT 0
#endif

#define FIRST_INT_ARGUMENT (offsetof(struct seccomp_data, args) + (BYTE_ORDER == BIG_ENDIAN) * 4)

struct allow_list {
	struct sock_filter code[5 * ARRAY_SIZE(allowed) + SOCKET_CALL_COUNT + 32];
	unsigned short length;
};

static void emit(struct allow_list *list, uint16_t code, uint32_t value, size_t yes, size_t no)
{
	list->code[list->length++] = (struct sock_filter){ code, (uint8_t)yes, (uint8_t)no, value };
}

/* Answers that one call, by its first argument. Any other goes on. */
static void emit_by_argument(struct allow_list *list, int call, const int *values, size_t count)
{
	emit(list, BPF_JMP | BPF_JEQ, (uint32_t)call, 0, count + 3);
	emit(list, BPF_LD | BPF_W | BPF_ABS, FIRST_INT_ARGUMENT, 0, 0);
	for (size_t i = 0; i < count; i++)
		emit(list, BPF_JMP | BPF_JEQ, (uint32_t)values[i], count - i, 0);
	emit(list, BPF_RET, SCMP_ACT_ERRNO(ENOSYS), 0, 0);
	emit(list, BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
}

/* A bit for each allowed call in the same 32 as allowed[index]; 0 if one of them comes earlier. */
static uint32_t mask_begun_by(size_t index)
{
	uint32_t mask = 0;

	for (size_t i = 0; i < ARRAY_SIZE(allowed) && allowed[index] >= 0; i++) {
		if (allowed[i] < 0 || allowed[i] / 32 != allowed[index] / 32)
			continue;
		if (i < index)
			return 0;
		mask |= 1U << allowed[i] % 32;
	}
	return mask;
}

/*
 * X is the call's bit, and A its group of 32. A list of comparisons takes half a millisecond longer
 * to install, because the kernel then tries it on every call that it has.
 */
static void emit_allowed(struct allow_list *list)
{
	emit(list, BPF_ALU | BPF_AND, 31, 0, 0);
	emit(list, BPF_MISC | BPF_TAX, 0, 0, 0);
	emit(list, BPF_LD | BPF_IMM, 1, 0, 0);
	emit(list, BPF_ALU | BPF_LSH | BPF_X, 0, 0, 0);
	emit(list, BPF_MISC | BPF_TAX, 0, 0, 0);
	emit(list, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	emit(list, BPF_ALU | BPF_RSH, 5, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++) {
		uint32_t mask = mask_begun_by(i);

		if (!mask)
			continue;
		emit(list, BPF_JMP | BPF_JEQ, (uint32_t)allowed[i] / 32, 0, 4);
		emit(list, BPF_MISC | BPF_TXA, 0, 0, 0);
		emit(list, BPF_JMP | BPF_JSET, mask, 0, 1);
		emit(list, BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
		emit(list, BPF_RET, SCMP_ACT_ERRNO(ENOSYS), 0, 0);
	}
}

/* The numbers are the compiler's. libseccomp would add 0.7 ms to each first login and each run. */
int harden_filter(struct error *err)
{
	struct allow_list list = { .length = 0 };

	emit(&list, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
	emit(&list, BPF_JMP | BPF_JEQ, seccomp_arch_native(), 1, 0);
	emit(&list, BPF_RET, SCMP_ACT_KILL, 0, 0);
	emit(&list, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	emit_by_argument(&list, SCMP_SYS(socket), (const int[]){ AF_UNIX }, 1);
#ifdef SYS_socketcall
	emit_by_argument(&list, SYS_socketcall, socket_calls, SOCKET_CALL_COUNT);
#endif
	emit_allowed(&list);
	emit(&list, BPF_RET, SCMP_ACT_ERRNO(ENOSYS), 0, 0);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		    &(struct sock_fprog){ list.length, list.code }) < 0)
		return fail_errno(err, "the supervisor cannot install its seccomp filter");
	return 0;
}
