/* max_memory in a cgroup. */
#pragma once

#include "supervisor/state/sandbox.h"

MUST_CHECK int kernel_memory_apply(struct sandbox *sandbox);
void kernel_memory_measure(struct sandbox *sandbox);
bool kernel_memory_fits(struct sandbox *sandbox, int64_t bytes);

/* After a poll: ends the culprit, if the sandbox is over its cap. */
void kernel_memory_enforce(struct sandbox *sandbox);
