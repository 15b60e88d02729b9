/* Ending a sandbox that has lost its supervisor. */
#pragma once

#include "lib/base/util.h"

/* Both are -1 if there is no cgroup. */
struct purge_cgroup {
	int work; /* the folder */
	int stop; /* its cgroup.kill, or before Linux 5.14 its cgroup.freeze */
};

#define PURGE_NO_CGROUP ((struct purge_cgroup){ -1, -1 })

/*
 * Kills every process that is in the cgroup or bears this sandbox's tag. Unless `owner` is 0, the
 * tag counts only for that account. Raises *ended to the number found. Returns false if some may be
 * left, and then the sandbox's socket must stay.
 */
MUST_CHECK bool purge_sandbox(uint32_t sandbox, uid_t owner, struct purge_cgroup cgroup,
			      int *ended);
