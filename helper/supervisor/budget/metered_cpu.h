/* max_cpu and pause without a cgroup. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Holds or releases the members, as the balance demands. */
void metered_cpu_enforce(struct sandbox *sandbox);
void metered_cpu_pause(struct sandbox *sandbox, bool paused);
