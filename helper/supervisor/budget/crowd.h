/* How many of the sandbox's threads want a core, and whom the supervisor must not wait for. */
#pragma once

#include "supervisor/state/sandbox.h"

/* True if far more threads want to run than there are cores for. Also sets each member's `busy`. */
bool crowd_is_large(struct sandbox *sandbox);

/* True if reading the member's mappings could take seconds, as of the last crowd_is_large(). */
bool crowd_blocks_mappings(const struct sandbox *sandbox, const struct member *member);

/* The same for its stat and io files. */
bool crowd_blocks_stat(struct sandbox *sandbox, const struct member *member);
