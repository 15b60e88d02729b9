/* The part of `reload` that no supervisor does: weights, caps on I/O and the sizes of pools. */
#pragma once

#include "cli/sandboxes/action.h"

/* Zero it before the first target. */
struct resized_pools {
	char **names;
	size_t count;
};

/* What a sandbox cannot have until it has been stopped, by setting. */
struct share_waits {
	bool of[SET_COUNT];
};

/* Applies the policy to the target's cgroup, and to the pool that it is in. */
MUST_CHECK int reload_share(const struct inventory *inventory, const struct target *target,
			    bool confined, struct resized_pools *resized, struct share_waits *waits,
			    struct error *err);
void reload_share_end(struct resized_pools *resized);
#define AUTO_RESIZED __attribute__((cleanup(reload_share_end)))

void reload_share_tell(const struct share_waits *waits, struct result *result);
