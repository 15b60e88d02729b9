/* Calls to clone() that were allowed, and may still be under way. */
#pragma once

#include "supervisor/state/sandbox.h"

struct grant {
	pid_t tid;
	pid_t from;    /* of a fork: its child has a later pid */
	pid_t process; /* of a new thread */
	int64_t cpu;   /* the thread's, when it was first seen running; or -1 */
	bool counted;
};

MUST_CHECK bool grants_add(struct forks *forks, struct grant grant);

/* A thread that calls again has finished its last call. True if it had made one. */
bool grants_retire(struct forks *forks, pid_t tid);

/* Drops those that are known to be over. */
void grants_expire(struct forks *forks);
