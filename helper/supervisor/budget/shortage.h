/* What the kernel killed or refused for want of memory or tasks, and whose limit that was. */
#pragma once

#include "supervisor/state/sandbox.h"

void shortage_begin(struct sandbox *sandbox);
void shortage_note_departure(struct sandbox *sandbox, const struct member *member);

/* At each poll, with a cgroup and without. */
void shortage_watch_cgroup(struct sandbox *sandbox);
void shortage_watch_host(struct sandbox *sandbox);

/*
 * Returns true, and says so, if the site's limit on tasks has been met. `refused`: the sandbox's
 * cgroup has counted a failed fork. `pid` is the likely caller, or 0.
 */
bool shortage_watch_tasks(struct sandbox *sandbox, bool refused, pid_t pid);
