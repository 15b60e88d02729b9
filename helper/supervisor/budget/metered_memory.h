/* max_memory without a cgroup. */
#pragma once

#include "supervisor/state/sandbox.h"

void metered_memory_measure(struct sandbox *sandbox);
bool metered_memory_fits(struct sandbox *sandbox, int64_t bytes);

/* After a poll: ends the largest processes while the sandbox is over its cap. */
void metered_memory_enforce(struct sandbox *sandbox);

/* The sandbox has fallen asleep: leaves good figures behind. False if that needs another poll. */
bool metered_memory_rest(struct sandbox *sandbox);
