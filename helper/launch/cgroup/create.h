/* Making a new sandbox's place in the cgroup v2 tree. Root does this once. */
#pragma once

#include "launch/cgroup/tree.h"
#include "lib/wire/cgroup_files.h"

struct cgroup_request {
	struct cgroup_id id;
	pid_t keeper;
	uid_t supervisor_uid;
	const char *home; /* of a login's account; otherwise NULL */
	int64_t deadline;
	char scope[PATH_MAX]; /* out: the scope's folder in the cgroup tree */
};

/* Under systemd: takes the supervisor out of the login or service that happened to start it. */
MUST_CHECK int cgroup_start_scope(struct cgroup_request *request, struct error *err);

/* Makes the cgroup for the work: inside the scope if there is one, else beneath the root. */
MUST_CHECK int cgroup_create(const struct cgroup_request *request, struct cgroup_files *files,
			     struct error *err);
void cgroup_close_files(struct cgroup_files *files);
