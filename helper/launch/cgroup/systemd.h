/*
 * Requests to systemd. Each is repeated until its deadline while systemd cannot be reached.
 * libsystemd is loaded only when one is made, and is optional at build time.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

bool systemd_is_running(void);

/* Why this build can make no request, or NULL. */
const char *systemd_lack(void);

/*
 * Moves the processes into a new delegated scope. It returns before they move. Given a home, the
 * scope is stopped at shutdown as a session of logind's is: before the network and the file
 * systems.
 */
MUST_CHECK int systemd_start_scope(const char *unit, const char *slice, const pid_t pids[2],
				   const char *home, int64_t deadline, struct error *err);

/* Fails if there is no point in waiting for that scope; with ECANCELED if it has failed. */
MUST_CHECK int systemd_check_start(const char *unit, int64_t deadline, struct error *err);

struct unit_property {
	const char *name;
	uint64_t value; /* UINT64_MAX: none */
	bool per_disk;
};

/* They last until the next boot, whether or not the unit runs. */
MUST_CHECK int systemd_set_properties(const char *unit, const struct unit_property *properties,
				      size_t count, int64_t deadline, struct error *err);

/* Kills every process of a unit. */
MUST_CHECK int systemd_kill_unit(const char *unit, int64_t deadline, struct error *err);

MUST_CHECK int systemd_reset_failed(const char *unit, int64_t deadline, struct error *err);
