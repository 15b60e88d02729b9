/* max_processes and max_tasks. */
#pragma once

#include "supervisor/state/sandbox.h"

/* forks.c: the count, and the room that is left. */

/* The cap for this login, with the reserve if it may use that. SIZE_MAX if there is none. */
size_t forks_cap(const struct sandbox *sandbox, const struct login *login);

/* As RLIMIT_NPROC counts them, inside the sandbox. *most is the member with most threads. */
int64_t forks_count_tasks(const struct sandbox *sandbox, const struct member **most);

/* So many forks or threads have been refused. */
void forks_note_refusals(struct sandbox *sandbox, int64_t count);

/* After a poll: tells the user when max_tasks has been reached. */
void forks_watch_tasks(struct sandbox *sandbox);

/* pending_clones.c: calls to clone() that were allowed, and may still be under way. */

struct pending_clone {
	pid_t tid;
	pid_t from;    /* of a fork: its child has a later pid */
	pid_t process; /* of a new thread, or of a fork in a nested run */
	int64_t cpu;   /* the thread's, when it was first seen running; or -1 */
	bool counted;
};

struct pending_clones {
	struct pending_clone *all;
	size_t count, counted;
};

MUST_CHECK bool pending_clones_add(struct pending_clones *clones, struct pending_clone pending);

/* A thread that calls again has finished its last call. True if it had made one. */
bool pending_clones_retire(struct pending_clones *clones, pid_t tid);

/* Drops those that are known to be over. */
void pending_clones_expire(struct pending_clones *clones);

/* reserve.c: the reserve, which logins get that begin while the sandbox is full or overloaded. */

/* If a new poll shows that the trouble is over, makes those logins ordinary ones. */
void reserve_take_back(struct sandbox *sandbox);

/* True if a new login could not start a shell and a command without it. Sets forks.full_limit. */
bool reserve_is_needed(struct sandbox *sandbox);
