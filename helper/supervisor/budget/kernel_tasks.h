/* max_processes in a cgroup. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Makes room for a new thread, and lets the call go on. */
void kernel_tasks_request(struct sandbox *sandbox, struct login *login, const struct call *call);

MUST_CHECK int kernel_tasks_apply(struct sandbox *sandbox);
void kernel_tasks_sweep(struct sandbox *sandbox);

/* After a sweep: takes back the room of threads that have ended, and tells of refusals. */
void kernel_tasks_enforce(struct sandbox *sandbox);
