/* A new sandbox's place in the cgroup v2 tree. Root's work, done once, for the supervisor. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/protocol/cgroup_files.h"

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

/* The process's path in the cgroup v2 tree. False if it has none. */
bool cgroup_of(pid_t pid, char *path, size_t size);
