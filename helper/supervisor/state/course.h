/* What a sandbox of logins follows besides its terms: rules in time, managers and overrides. */
#pragma once

#include "lib/protocol/overrides.h"

struct course {
	/* timed_rules.c. Without timed rules or managers, both pointers are NULL. */
	struct timeline *timeline;
	const struct phase *phase; /* also NULL if the timeline has none for these rules */
	uint32_t rules;
	int64_t learned_at, reloaded_at;
	int64_t final_since; /* Unix time: the start of a final rule that has nothing left to end */
	int64_t warned_for;  /* Unix time: the start of one that has been warned of */
	int64_t ends_at;     /* when a warning that came late runs out; 0 if there is none */
	bool making_way;     /* the sandbox is being stopped for a final rule */

	/* lasting.c. */
	const char *state_dir; /* NULL for a run */
	struct overrides overrides;
	struct budget restricted; /* by the overrides, when the budget was last applied */
	struct deadline deadline; /* the policy's; the terms have the extended one */

	char greeting[GREETING_SIZE];
};
