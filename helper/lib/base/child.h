/* Starting a child and waiting for it. On failure each returns -1 with errno set. */
#pragma once

#include <signal.h>

#include "lib/base/util.h"

/* The child's descriptor `to` is the caller's `from`, or with CHILD_NULL is /dev/null. */
struct child_fd {
	int from, to;
};

#define CHILD_NULL (-1)

/* Sets `fds` and `fd_count` of a struct child_program. */
#define CHILD_FDS(...)                                                                             \
	.fds = (const struct child_fd[]){ __VA_ARGS__ },                                           \
	.fd_count = ARRAY_SIZE(((const struct child_fd[]){ __VA_ARGS__ }))

struct child_program {
	const char *path;
	const char *const *argv;
	char *const *environment;   /* NULL for an empty one */
	const struct child_fd *fds; /* in this order; the others are inherited as usual */
	size_t fd_count;
	const int *dir;		 /* the working folder; NULL for the caller's */
	const sigset_t *blocked; /* NULL for the caller's mask */
	bool search;		 /* `path` is looked up along PATH */
	bool own_session;	 /* no terminal can signal it, and child_reap() ends its group */
	bool only_stdio;	 /* it inherits no descriptor above 2 */
	bool reset_signals;	 /* none is ignored or blocked */
};

/* Runs a program, and fails if it cannot be executed. No fork handler runs, ours or a host's. */
MUST_CHECK pid_t child_spawn(const struct child_program *program);

/*
 * As fork(), for a child that does work of its own, or must change its identity before it executes
 * a program. Unless `socket` is NULL, parent and child each find there their end of a new pair for
 * messages. It closes on exec, so the child can use it to say why it did not get that far.
 */
MUST_CHECK pid_t child_fork(int *socket);

/* As fork(), with CLONE_ flags. No fork handler runs, and the child must not use threads. */
MUST_CHECK pid_t child_clone(unsigned long flags);

/*
 * In a child that outlives its parent: leaves the session, the working folder, stdio, and every
 * descriptor but those listed. SIGPIPE alone is blocked.
 */
MUST_CHECK int child_detach(const int *keep, size_t count);

/* In a child: makes `fd` the descriptor `number` of the program that it executes next. */
MUST_CHECK int child_pass_fd(int fd, int number);

/* Returns the wait status. Given the -1 of a start that failed, it fails with the same errno. */
int child_wait(pid_t pid);

/*
 * For a child with its own session: waits until the deadline, then kills its group and returns
 * false. *status is its wait status, or 0 if that cannot be had.
 */
bool child_reap(pid_t pid, int64_t deadline, int *status);

/*
 * Asks a question in a child, because nothing but SIGKILL ends a wait for a dead file server.
 * Returns 1 or 0 for the answer, and -1 with ETIMEDOUT if there is none by the deadline.
 */
int child_ask(bool (*question)(const void *context), const void *context, int64_t deadline);

/* Frees the helper or a supervisor of the limits meant for the user, as far as the host allows. */
void own_limits_lift(void);
