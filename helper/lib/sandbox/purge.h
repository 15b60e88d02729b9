/* Ending a sandbox that has lost its supervisor. */
#pragma once

#include "lib/base/util.h"

/* Both are -1 if there is no cgroup. */
struct purge_cgroup {
	int work; /* the folder */
	int stop; /* its cgroup.kill, or before Linux 5.14 its cgroup.freeze */
};

#define PURGE_NO_CGROUP ((struct purge_cgroup){ -1, -1 })

struct purge {
	uint32_t sandbox;
	uid_t owner;	  /* unless 0, the tag counts only on this account's processes */
	uid_t account;	  /* unless 0, only tagged processes with this real uid are waited for */
	int64_t deadline; /* it never waits longer than 3 seconds */
	int ended;	  /* raised to the number of processes found */
};

/*
 * Kills every process that is in the cgroup or bears the sandbox's tag. Returns false if some may
 * be left, and then the sandbox's socket must stay. Any unconfined account can give the tag to its
 * own processes, and must not keep the socket there with them.
 */
MUST_CHECK bool purge_sandbox(struct purge *purge, struct purge_cgroup cgroup);

/* Removes an empty cgroup with those beneath it. -1 with errno set on failure. */
int purge_remove_cgroup(int parent, const char *name);
