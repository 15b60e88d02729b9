/* The seccomp listeners, and what is done about each trapped call. This is a trust boundary. */
#include "supervisor/inputs/traps.h"

#include <sys/epoll.h>
#include <sys/ptrace.h>

#include "supervisor/budget/cgroup.h"
#include "supervisor/budget/claims.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/members.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/inputs/affinity.h"
#include "supervisor/inputs/session.h"
#include "supervisor/logins/narrow.h"
#include "supervisor/state/notice.h"

struct listener {
	struct source source;
	LIST_ENTRY(listener) link;
	struct login *login;
};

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

static void give_way(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	(void)login;
	if (!sandbox->paused)
		tracer_give_way(sandbox,
				call->args[0] == PTRACE_TRACEME ? call->tid : (pid_t)call->args[1]);
	call_continue(call);
}

static void show_view(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct view_figures figures = memory_figures(sandbox);

	view_answer(call, &login->view, &sandbox->shared, &figures);
}

static void set_affinity(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	/* With fewer CPUs shown than there are, the numbers in the mask are not the host's. */
	if (login->view.traps & VIEW_TRAP_GETAFFINITY)
		show_view(sandbox, login, call);
	else
		affinity_request(sandbox, login, call);
}

/* Only the carrier's children get an answer; to anyone else the call does not exist. */
static void take_in(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct member *member = member_of_thread(sandbox, login, call->tid);

	if (!member || !member->leader || member->taken_in) {
		call_fail(call, ENOSYS);
		return;
	}
	member->taken_in = true;
	if (cgroup_admit(sandbox, member->pid) < 0)
		call_fail(call, errno);
	else
		call_return(call, 0);
}

static void refuse_unknown(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	(void)sandbox;
	(void)login;
	call_fail(call, ENOSYS);
}

static void (*const handlers[])(struct sandbox *, struct login *, const struct call *) = {
	[CALL_UNKNOWN] = refuse_unknown, [CALL_HELLO] = take_in,
	[CALL_FORK] = forks_request,	 [CALL_SIGACTION] = restart_after_sigchld,
	[CALL_MMAP] = claim_request,	 [CALL_MREMAP] = claim_request,
	[CALL_SHMGET] = claim_request,	 [CALL_PTRACE] = give_way,
	[CALL_EXEC] = narrow_on_exec,	 [CALL_SETAFFINITY] = set_affinity,
	[CALL_GETAFFINITY] = show_view,	 [CALL_SYSINFO] = show_view,
	[CALL_OPEN] = show_view,	 [CALL_OPENAT] = show_view,
	[CALL_OPENAT2] = show_view,
};

static void close_listener(struct sandbox *sandbox, struct listener *listener)
{
	forks_forget_listener(sandbox, listener->source.fd);
	loop_close(sandbox, &listener->source);
	LIST_REMOVE(listener, link);
	free(listener);
}

static void listener_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct listener *listener = (struct listener *)source;
	struct login *login = listener->login;
	struct call call;

	if (events & EPOLLIN) {
		sandbox->busiest = source;
		if (call_receive(source->fd, &call))
			handlers[call.kind](sandbox, login, &call);
	} else if (events & EPOLLHUP) {
		/* The last process behind this filter is gone. */
		close_listener(sandbox, listener);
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
	if (!loop_can_keep(sandbox, *fd) || loop_add(sandbox, &listener->source) < 0) {
		free(listener);
		return -1;
	}
	call_tune(take_fd(fd));
	LIST_INSERT_HEAD(&login->listeners, listener, link);
	return 0;
}

void traps_close_all(struct sandbox *sandbox, struct login *login)
{
	struct listener *listener;

	LIST_FOREACH_SAFE(listener, &login->listeners, link)
		close_listener(sandbox, listener);
}
