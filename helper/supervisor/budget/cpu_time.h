/* Telling the user when max_cpu_time has ended a process. */
#pragma once

#include "supervisor/state/sandbox.h"

MUST_CHECK int cpu_time_setup(struct sandbox *sandbox);
void cpu_time_watch(struct member *member);
void cpu_time_part(struct sandbox *sandbox, struct member *member);
