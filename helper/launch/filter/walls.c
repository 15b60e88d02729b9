/* The seccomp rules that the walls need: the view's traps, and the ways around network rules. */
#include <linux/ioprio.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "launch/filter/rules.h"
#include "launch/network/wanted.h"

#define PROTOCOL_SMC 256
#define PROTOCOL_MPTCP 262
#define SOCKET_TYPE_MASK 0xf

/* The kernel judges the flags before it looks for the program. */
static bool kernel_restarts_traps(void)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
		       SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV,
		       NULL) < 0 &&
	       errno == EFAULT;
}

static void trap_view(struct rules *rules, uint32_t traps)
{
	/* libc ignores EINTR from this call, and takes what lay on its stack for the answer. */
	if (traps & VIEW_TRAP_SYSINFO && kernel_restarts_traps())
		rules_add(rules, SCMP_ACT_NOTIFY, "sysinfo");
	/* Its twin, sched_setaffinity(), has a rule in filter.c. */
	if (traps & VIEW_TRAP_GETAFFINITY)
		rules_add(rules, SCMP_ACT_NOTIFY, "sched_getaffinity");
	if (traps & VIEW_TRAP_TERMINALS)
		rules_add_if(rules, SCMP_ACT_NOTIFY, "ioctl", ARG_INT(1, TIOCGPTN));
	if (traps & VIEW_TRAP_OPEN) {
		rules_add_if(rules, SCMP_ACT_NOTIFY, "open", ARG_BITS(1, VIEW_UNTRAPPED_FLAGS, 0));
		rules_add_if(rules, SCMP_ACT_NOTIFY, "openat",
			     ARG_BITS(2, VIEW_UNTRAPPED_FLAGS, 0));
		rules_add(rules, SCMP_ACT_NOTIFY, "openat2");
	}
}

static void trap_access(struct rules *rules, uint64_t open_mode, uint64_t access)
{
	const uint64_t flags = O_ACCMODE | O_DIRECTORY | O_PATH | O_EXCL;

	rules_add_if(rules, SCMP_ACT_NOTIFY, "open", ARG_BITS(1, flags, open_mode));
	rules_add_if(rules, SCMP_ACT_NOTIFY, "openat", ARG_BITS(2, flags, open_mode));
	rules_add_if(rules, SCMP_ACT_NOTIFY, "access", ARG_INT(1, access));
	rules_add_if(rules, SCMP_ACT_NOTIFY, "faccessat", ARG_INT(2, access));
	rules_add_if(rules, SCMP_ACT_NOTIFY, "faccessat2", ARG_INT(2, access));
}

void rules_add_stream_traps(struct rules *rules, uint32_t traps)
{
	if (traps & VIEW_TRAP_READING)
		trap_access(rules, O_RDONLY, R_OK);
	if (traps & VIEW_TRAP_WRITING) {
		trap_access(rules, O_WRONLY, W_OK);
		rules_add(rules, SCMP_ACT_NOTIFY, "creat");
	}
	if (traps & VIEW_TRAP_READING && traps & VIEW_TRAP_WRITING)
		trap_access(rules, O_RDWR, R_OK | W_OK);
	/* So that SIGCHLD cannot make a shell's redirection fail. */
	if (traps & (VIEW_TRAP_READING | VIEW_TRAP_WRITING))
		rules_add_if(rules, SCMP_ACT_NOTIFY, "rt_sigaction", ARG_INT(0, SIGCHLD),
			     ARG_IS(1, SCMP_CMP_NE, 0));
}

static void deny_families(struct rules *rules, const int *families, size_t count, int errnum)
{
	for (size_t i = 0; i < count; i++)
		rules_add_if(rules, SCMP_ACT_ERRNO(errnum), "socket", ARG_INT(0, families[i]));
}

/* Landlock's port rules see plain TCP alone. "Not supported" makes programs fall back to it. */
static void deny_other_streams(struct rules *rules)
{
	static const int over_tcp[] = { AF_SMC, AF_RDS, AF_TIPC };
	static const int inet[] = { AF_INET, AF_INET6 };
	static const int protocols[] = { PROTOCOL_MPTCP, IPPROTO_SCTP, PROTOCOL_SMC };
	const uint32_t refuse = SCMP_ACT_ERRNO(EPROTONOSUPPORT);

	deny_families(rules, over_tcp, ARRAY_SIZE(over_tcp), EAFNOSUPPORT);
	for (size_t i = 0; i < ARRAY_SIZE(inet); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(protocols); j++)
			rules_add_if(rules, refuse, "socket", ARG_INT(0, inet[i]),
				     ARG_INT(2, protocols[j]));
		/* With protocol 0 these two types mean SCTP and DCCP. */
		rules_add_if(rules, refuse, "socket", ARG_INT(0, inet[i]),
			     ARG_BITS(1, SOCKET_TYPE_MASK, SOCK_SEQPACKET));
		rules_add_if(rules, refuse, "socket", ARG_INT(0, inet[i]),
			     ARG_BITS(1, SOCKET_TYPE_MASK, SOCK_DCCP));
	}
}

/* Fast Open connects without connect(). The errno is that of a host which has it switched off. */
static void deny_fast_open(struct rules *rules)
{
	const uint32_t refuse = SCMP_ACT_ERRNO(EOPNOTSUPP);

	rules_add_if(rules, refuse, "sendto", ARG_BITS(3, MSG_FASTOPEN, MSG_FASTOPEN));
	rules_add_if(rules, refuse, "sendmsg", ARG_BITS(2, MSG_FASTOPEN, MSG_FASTOPEN));
	rules_add_if(rules, refuse, "sendmmsg", ARG_BITS(3, MSG_FASTOPEN, MSG_FASTOPEN));
}

static void close_network(struct rules *rules, const struct walls *walls)
{
	static const int internet[] = { AF_INET, AF_INET6, AF_PACKET, AF_RXRPC };
	/* No network namespace holds these in. */
	static const int global[] = { AF_VSOCK, AF_BLUETOOTH };
	/* The address rules go by a socket's owner, and the kernel's own inner sockets have none.
	 */
	bool addresses = spec_number(rules->spec, SET_ENFORCE) && net_has_lists(rules->spec);
	bool ports = walls->plan.limit_connect || walls->plan.limit_bind || addresses;

	if (ports || walls->plan.deny_inet) {
		/* A filter sees neither what goes through a ring nor i386's socket arguments. */
		rules_add(rules, SCMP_ACT_ERRNO(ENOSYS), "io_uring_setup");
		rules_add(rules, SCMP_ACT_ERRNO(ENOSYS), "socketcall");
	}
	if (walls->plan.deny_inet)
		deny_families(rules, internet, ARRAY_SIZE(internet), EACCES);
	if (ports || walls->plan.deny_inet)
		deny_other_streams(rules);
	if (walls->plan.limit_connect)
		deny_fast_open(rules);
	if (addresses)
		deny_families(rules, (const int[]){ AF_RXRPC }, 1, EAFNOSUPPORT);
	if (spec_number(rules->spec, SET_NETWORK) != NETWORK_HOST || addresses)
		deny_families(rules, global, ARRAY_SIZE(global), EAFNOSUPPORT);
}

/* A graded run must not act on `sandlock run` or on other runs, which have the same uid. */
static void spare_other_runs(struct rules *rules, const struct walls_plan *plan)
{
	static const char *const scheduling[] = { "sched_setscheduler", "sched_setparam",
						  "sched_setattr" };
	const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);

	/* A low limit could leave `sandlock run` no room to write the report. */
	if (rules->spec->tallied || !plan->own_pids)
		rules_add_if(rules, refuse, "prlimit64", ARG_IS(0, SCMP_CMP_NE, 0),
			     ARG_IS(2, SCMP_CMP_NE, 0));
	/* The caller's process group reaches out of a PID namespace. --user leaves it. */
	if (rules->spec->account.uid == getuid()) {
		rules_add_if(rules, refuse, "setpriority", ARG_INT(0, PRIO_PGRP));
		rules_add_if(rules, refuse, "ioprio_set", ARG_INT(0, IOPRIO_WHO_PGRP));
		if (!plan->scopes_signals)
			rules_add_if(rules, refuse, "kill", ARG_INT(0, 0));
	}
	if (plan->own_pids)
		return;
	if (!plan->scopes_signals)
		rules_add_if(rules, refuse, "kill", ARG_INT(0, UINT32_MAX));
	rules_add_if(rules, refuse, "setpriority", ARG_INT(0, PRIO_USER));
	rules_add_if(rules, refuse, "setpriority", ARG_INT(0, PRIO_PROCESS),
		     ARG_IS(1, SCMP_CMP_NE, 0));
	rules_add_if(rules, refuse, "ioprio_set", ARG_INT(0, IOPRIO_WHO_USER));
	rules_add_if(rules, refuse, "ioprio_set", ARG_INT(0, IOPRIO_WHO_PROCESS),
		     ARG_IS(1, SCMP_CMP_NE, 0));
	for (size_t i = 0; i < ARRAY_SIZE(scheduling); i++)
		rules_add_if(rules, refuse, scheduling[i], ARG_IS(0, SCMP_CMP_NE, 0));
}

void rules_add_walls(struct rules *rules, const struct walls *walls)
{
	trap_view(rules, walls->plan.view.traps);
	close_network(rules, walls);
	if (spec_is_graded(rules->spec))
		spare_other_runs(rules, &walls->plan);
	/* Even one that is sealed against exec() can be mapped. Libraries fall back on /dev/shm. */
	if (spec_number(rules->spec, SET_FS_NOEXEC))
		rules_add(rules, SCMP_ACT_ERRNO(ENOSYS), "memfd_create");
}
