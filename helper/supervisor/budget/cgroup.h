/*
 * The kernel's hard bounds beneath the supervisor's own. This is all that the rest of the
 * supervisor knows of cgroups; without one, each function does nothing.
 */
#pragma once

#include "supervisor/state/sandbox.h"

bool cgroup_in_force(const struct sandbox *sandbox);

/* With enforce = false there are no bounds, and the balance tells what would have happened. */
bool cgroup_throttles(const struct sandbox *sandbox);

/* Moves a process that a host has started into the bounds. */
MUST_CHECK int cgroup_admit(struct sandbox *sandbox, pid_t pid);

/* Writes the bounds for the budget and the terms in force. -1 with errno set on failure. */
MUST_CHECK int cgroup_apply(struct sandbox *sandbox);
MUST_CHECK int cgroup_pin(struct sandbox *sandbox, const cpu_set_t *cores);

/* Takes the CPU time from the kernel, and reports what the kernel has throttled or killed. */
void cgroup_observe(struct sandbox *sandbox);

/* False if there is no cgroup to do it. */
bool cgroup_freeze(struct sandbox *sandbox, bool frozen);
void cgroup_kill(struct sandbox *sandbox);

void cgroup_remove(struct sandbox *sandbox);
