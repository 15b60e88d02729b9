/* The `cgroup` setting and those that need one, from the side that prepares a login. */
#pragma once

#include "lib/enter/ticket.h"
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
