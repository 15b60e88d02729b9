/* The seccomp listeners, and what is done about each trapped call. This is a trust boundary. */
#include "supervisor/inputs/inputs.h"

#include <linux/seccomp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>

#include "lib/enter/enter.h"
#include "lib/sandbox/nested.h"
#include "lib/wire/broker.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/containers.h"
#include "supervisor/budget/follow.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/room.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/logins/logins.h"
#include "supervisor/output/notice.h"

/* Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* libseccomp gives the i386 calls that ipc() also serves no number of their own. */
#define I386_IPC 117
#define I386_SHMGET 395

#define MAX_ALIASES 3

/*
 * A signal that comes before we have picked a call up makes it fail with EINTR, unless its handler
 * has SA_RESTART. No program expects that of fork(), and SIGCHLD comes just when a shell forks. So
 * a handler for that one signal gets the flag, in the copy of the request that libc has made.
 */
static void restart_after_sigchld(struct sandbox *sandbox, struct login *login,
				  const struct call *call)
{
	/* The kernel's structure starts with the handler and the flags, each a word long. */
	union {
		unsigned long native[2];
		uint32_t compat[2];
	} action;
	size_t word = call->compat ? sizeof(action.compat[0]) : sizeof(action.native[0]);

	if (login->greet_tries > 0)
		notice_greet(sandbox, login, call->tid);
	if (call_read(call, call->args[1], &action, 2 * word) == (ssize_t)(2 * word)) {
		unsigned long handler = call->compat ? action.compat[0] : action.native[0];
		unsigned long flags = call->compat ? action.compat[1] : action.native[1];

		if (call->compat)
			action.compat[1] |= SA_RESTART;
		else
			action.native[1] |= SA_RESTART;
		/* If this fails, the program only keeps the handler that it asked for. */
		if (handler > (unsigned long)SIG_IGN && !(flags & SA_RESTART))
			(void)call_write(call, call->args[1] + word, (char *)&action + word, word);
	}
	call_continue(call);
}

/* Whether the calling thread belongs to a run, and the named one does not belong to that. */
static bool is_outside_run(struct sandbox *sandbox, struct login *login, pid_t caller, pid_t named)
{
	const struct member *member =
		sandbox->nested.count > 0 ? member_of_thread(sandbox, login, caller) : NULL;
	const struct nested_run *run = member ? member->run : NULL;
	struct proc_status thread;

	if (!run || !proc_status(named, &thread))
		return false;
	if (thread.tracer == getpid())
		(void)members_consider(sandbox, thread.process, NULL);
	member = member_find(sandbox, thread.process);
	return !member || !member_is_in(member, run);
}

static void give_way(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	pid_t tid = call->args[0] == PTRACE_TRACEME
			    ? call->tid
			    : member_named_thread(sandbox, call->tid, (pid_t)call->args[1]);

	/* A run must not free the threads of another from their tracer or their throttle. */
	if (is_outside_run(sandbox, login, call->tid, tid)) {
		call_continue(call);
		return;
	}
	follow_look(sandbox, tid);
	tracer_give_way(sandbox, tid, call);
}

static void request_clone(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	sandbox->backend->request_clone(sandbox, login, call);
}

/* Only the carrier's children get an answer; to anyone else the call does not exist. */
static void take_in(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct member *member = member_of_thread(sandbox, login, call->tid);
	pid_t pid;
	int refusal;

	if (!member || !member->leader || member->taken_in) {
		call_fail(call, ENOSYS);
		return;
	}
	pid = member->pid;
	if (!sandbox->backend->has_room(sandbox, login, true) && sandbox->terms.of[SET_ENFORCE]) {
		notice_limit(sandbox,
			     &(struct limit_hit){ .setting = SET_MAX_PROCESSES,
						  .action = LIMIT_REFUSED,
						  .use = (int64_t)sandbox->members.count - 1,
						  .pid = login->carrier });
		call_fail(call, EAGAIN);
		return;
	}
	/* The count may have found it dead. */
	member = member_find(sandbox, pid);
	refusal = member ? capacity_admit_session(sandbox, login) : ENOSYS;
	if (refusal) {
		call_fail(call, refusal);
		return;
	}
	member->taken_in = true;
	greeting_expect(sandbox, login);
	if (sandbox->backend->place(sandbox, member->pid) < 0)
		call_fail(call, errno);
	else
		call_return(call, 0);
}

static void give_broker(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	(void)sandbox;
	if (login->broker < 0)
		call_fail(call, ENOSYS);
	else
		call_return_fd(call, login->broker, true);
}

/* All that a confined process can have the supervisor look at. Any other call gets ENOSYS. */
static const struct trap {
	void (*handle)(struct sandbox *sandbox, struct login *login, const struct call *call);
	const char *calls[MAX_ALIASES];
} traps[] = {
	[CALL_HELLO] = { take_in, { NULL } },
	[CALL_BROKER] = { give_broker, { NULL } },
	[CALL_NESTED] = { nested_request, { NULL } },
	[CALL_FORK] = { request_clone, { "clone", "vfork", "fork" } },
	[CALL_SIGACTION] = { restart_after_sigchld, { "rt_sigaction" } },
	[CALL_MMAP] = { memory_request, { "mmap", "mmap2" } },
	[CALL_MREMAP] = { memory_request, { "mremap" } },
	[CALL_SHMGET] = { memory_request, { "shmget" } },
	[CALL_SEMGET] = { ipc_request, { "semget" } },
	[CALL_MSGGET] = { ipc_request, { "msgget" } },
	[CALL_MQ_OPEN] = { ipc_request, { "mq_open" } },
	[CALL_FALLOCATE] = { room_request, { "fallocate" } },
	[CALL_MUNMAP] = { follow_release, { "munmap" } },
	[CALL_MADVISE] = { follow_release, { "madvise" } },
	[CALL_WRITE] = { follow_write, { "write" } },
	[CALL_PTRACE] = { give_way, { "ptrace" } },
	[CALL_EXEC] = { on_exec_request, { "execve" } },
	[CALL_EXECAT] = { callback_hold_execveat, { "execveat" } },
	[CALL_SETAFFINITY] = { affinity_request, { "sched_setaffinity" } },
	[CALL_GETAFFINITY] = { view_getaffinity, { "sched_getaffinity" } },
	[CALL_SYSINFO] = { view_sysinfo, { "sysinfo" } },
	[CALL_OPEN] = { streams_open, { "open" } },
	[CALL_OPENAT] = { streams_open, { "openat" } },
	[CALL_OPENAT2] = { view_open, { "openat2" } },
	[CALL_CREAT] = { streams_open, { "creat" } },
	[CALL_ACCESS] = { streams_access, { "access" } },
	[CALL_ACCESSAT] = { streams_access, { "faccessat", "faccessat2" } },
	[CALL_TERMINAL_NUMBER] = { terminal_number_request, { "ioctl" } },
	[CALL_MOUNT] = { containers_mount_request, { "mount" } },
};

_Static_assert(ARRAY_SIZE(traps) == CALL_KIND_COUNT, "a kind of call has no row");

/* Of the native architecture, and of the 32-bit one. */
static int numbers[2][CALL_KIND_COUNT][MAX_ALIASES];

void traps_setup(void)
{
	const uint32_t architectures[] = { SCMP_ARCH_NATIVE, traps_compat_arch() };

	for (size_t arch = 0; arch < ARRAY_SIZE(architectures); arch++)
		for (size_t kind = 0; kind < CALL_KIND_COUNT; kind++)
			for (size_t i = 0; i < MAX_ALIASES && traps[kind].calls[i]; i++)
				numbers[arch][kind][i] = seccomp_syscall_resolve_name_arch(
					architectures[arch], traps[kind].calls[i]);
}

/* CALL_KIND_COUNT for a call that is not in the table. */
static enum call_kind identify(struct call *call, const struct seccomp_data *data)
{
	if (data->nr == ENTER_HELLO_CALL)
		return CALL_HELLO;
	if (data->nr == BROKER_CALL)
		return CALL_BROKER;
	if (data->nr == NESTED_CALL)
		return CALL_NESTED;
	if (data->arch == SCMP_ARCH_X86 && (data->nr == I386_IPC || data->nr == I386_SHMGET)) {
		if (data->nr == I386_IPC)
			memmove(call->args, call->args + 1, 3 * sizeof(call->args[0]));
		return CALL_SHMGET;
	}
	for (enum call_kind kind = 0; kind < CALL_KIND_COUNT; kind++)
		for (size_t i = 0; i < MAX_ALIASES && traps[kind].calls[i]; i++)
			if (numbers[call->compat][kind][i] == data->nr)
				return kind;
	return CALL_KIND_COUNT;
}

static void serve(struct sandbox *sandbox, const struct listener *listener)
{
	struct seccomp_notif notice = { 0 };
	struct call call = { .listener = listener->source.fd };

	/* The caller may have gone, or been interrupted, since the listener became readable. */
	if (ioctl(call.listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return;
	call.id = notice.id;
	call.tid = (pid_t)notice.pid;
	call.compat = notice.data.arch == traps_compat_arch();
	for (size_t i = 0; i < ARRAY_SIZE(call.args); i++)
		call.args[i] = call.compat ? (uint32_t)notice.data.args[i] : notice.data.args[i];
	call.kind = identify(&call, &notice.data);
	if (call.kind < CALL_KIND_COUNT)
		traps[call.kind].handle(sandbox, listener->login, &call);
	else
		call_fail(&call, ENOSYS);
}

static void listener_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct listener *listener = (struct listener *)source;
	struct login *login = listener->login;

	if (events & EPOLLIN) {
		sandbox->busiest = source;
		serve(sandbox, listener);
	} else if (events & EPOLLHUP) {
		/* The last process behind this filter is gone. */
		listener_close(sandbox, listener);
		login_retire_if_over(sandbox, login);
	}
}

int traps_listen(struct sandbox *sandbox, struct login *login, int *fd)
{
	struct listener *listener = calloc(1, sizeof(*listener));

	if (!listener)
		return -1;
	listener->source = (struct source){ *fd, listener_ready };
	listener->login = login;
	if (!events_can_keep(sandbox, *fd) || events_add(sandbox, &listener->source) < 0) {
		free(listener);
		return -1;
	}
	/* Saves a trip through the scheduler. An older kernel refuses, and is only slower. */
	(void)ioctl(take_fd(fd), SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
	LIST_INSERT_HEAD(&login->listeners, listener, link);
	return 0;
}
