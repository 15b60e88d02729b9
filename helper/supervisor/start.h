/* Starting a supervisor. */
#pragma once

#include "supervisor/address.h"

/*
 * The command of a run. The supervisor forks it, because under Yama only an ancestor may inspect a
 * process. `start` runs in that child, in the caller's session and with its descriptors.
 */
struct first_child {
	void (*start)(void *argument); /* never returns */
	void *argument;
};

/* Work for the caller while the supervisor sets itself up, on another core if there is one. */
struct meanwhile {
	void (*run)(struct meanwhile *meanwhile);
};

/*
 * Returns a socket connected to a new supervisor. `lock` is held for the address, or is NULL for a
 * supervisor that nobody else will be able to reach. `child` and `meanwhile` may be NULL.
 */
MUST_CHECK int supervisor_start(const struct spec *spec, const struct address *address,
				const struct address_lock *lock, const struct first_child *child,
				struct meanwhile *meanwhile, int64_t deadline, struct error *err);
