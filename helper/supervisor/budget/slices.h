/* The limits that the site has set on the cgroups above the sandbox, such as the account's slice.
 */
#pragma once

#include "supervisor/state/sandbox.h"

struct slice_limit {
	int64_t cap; /* SETTING_OFF if there is none */
	int64_t use;
	int64_t times; /* that the kernel has found such a limit reached */
};

/* The lowest of those that have been reached. */
struct slice_limit slices_memory(const struct sandbox *sandbox);

/* The one with the least room. `times` leaves out the limits that other accounts share. */
struct slice_limit slices_tasks(const struct sandbox *sandbox);
