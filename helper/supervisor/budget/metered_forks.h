/* max_processes without a cgroup: answering forks, and finding the children that they made. */
#pragma once

#include "supervisor/state/sandbox.h"

void metered_forks_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* Looks for the children of the forks allowed so far. */
void metered_forks_sweep(struct sandbox *sandbox);

/* Sweeps, and answers the forks that were kept waiting. */
void metered_forks_settle(struct sandbox *sandbox);
