/* Loading a policy that an editor may be saving at this moment. */
#pragma once

#include "lib/parser/load.h"

/*
 * policy_load_sources(), which first gives an emptied file time to be filled. `sources` and
 * `problems` are zeroed. *began is when the reading that counts began, on the real-time clock.
 */
struct policy *saved_load(const char *conf, struct sources *sources, struct problems *problems,
			  int64_t *began);

/* The decision for one file. `first`: no earlier reading has found an empty one. */
bool saved_needs_another_look(const struct source *source, int64_t began, bool first);
