/* A new sandbox's place in the cgroup v2 tree. Root's work, done once, for the supervisor. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"

/* The files of the work's cgroup. Opened by root, they let the supervisor act without being root.
 */
enum cgroup_file {
	CGROUP_PROCS,
	CGROUP_MEMORY_MAX,
	CGROUP_MEMORY_EVENTS,
	CGROUP_CPU_MAX,
	CGROUP_CPU_STAT,
	CGROUP_PIDS_MAX,
	CGROUP_FREEZE,
	CGROUP_FIRST_OPTIONAL,
	CGROUP_KILL = CGROUP_FIRST_OPTIONAL,
	CGROUP_SWAP_MAX,
	CGROUP_CPU_BURST,
	CGROUP_CPUS,
	CGROUP_PARENT, /* the folder above, if the supervisor is to remove the cgroup itself */
	CGROUP_FILE_COUNT
};

struct cgroup_files {
	int fds[CGROUP_FILE_COUNT]; /* -1 where there is none */
	char name[32];		    /* within CGROUP_PARENT */
};

struct cgroup_request {
	uid_t uid;
	uint32_t sandbox;
	pid_t pids[2]; /* the supervisor and its keeper */
	uid_t supervisor_uid;
	int64_t deadline;
	char scope[PATH_MAX]; /* out: the scope's folder in the cgroup tree */
};

/* True if cgroup v2 is the host's hierarchy. There is no support for v1. */
bool cgroup_v2_is_mounted(void);

/* Under systemd: takes the supervisor out of the login or service that happened to start it. */
MUST_CHECK int cgroup_start_scope(struct cgroup_request *request, struct error *err);

/* Makes the cgroup for the work: inside the scope if there is one, else beneath the root. */
MUST_CHECK int cgroup_create(const struct cgroup_request *request, struct cgroup_files *files,
			     struct error *err);
void cgroup_close_files(struct cgroup_files *files);

/* The process's path in the cgroup v2 tree. False if it has none. */
bool cgroup_of(pid_t pid, char *path, size_t size);
