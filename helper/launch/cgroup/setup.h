/* The `cgroup` setting and those that need one, from the side that prepares a login. */
#pragma once

#include "launch/cgroup/tree.h"
#include "lib/enter/ticket.h"
#include "lib/wire/cgroup_files.h"
#include "lib/wire/protocol.h"

/* False if a new sandbox is certain to get no cgroup. */
bool cgroup_is_possible(const struct spec *spec);

/*
 * Gives a supervisor that was just `started` its scope and its cgroup, as far as the host has them,
 * and any sandbox its share of the machine.
 */
MUST_CHECK int cgroup_set_up(const struct spec *spec, bool started, int64_t deadline,
			     struct welcome *welcome, struct ticket *ticket, struct error *err);

/* The sandbox has no cgroup: fails for each setting that needs one, unless best_effort lists it. */
MUST_CHECK int cgroup_go_without(const struct spec *spec, struct ticket *ticket,
				 enum lack_origin origin, const char *lack, struct error *err);

/*
 * Fits a login in with logind. The helper does this at the host's fork, after every module.
 * `session` is the login's connection to its supervisor.
 */
MUST_CHECK int attach_to_logind(int session, uid_t uid, int64_t deadline, struct error *err);

/* create.c: making a new sandbox's place in the cgroup v2 tree. Root does this once. */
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
