/* Requests to systemd. libsystemd is loaded only when one is made, and is optional at build time.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

bool systemd_is_running(void);

/* Moves the processes into a new delegated scope in the user's slice. It returns before they move.
 */
MUST_CHECK int systemd_start_scope(const char *unit, uid_t uid, const pid_t pids[2],
				   int64_t deadline, struct error *err);

/* Kills every process of a unit. */
MUST_CHECK int systemd_kill_unit(const char *unit, int64_t deadline, struct error *err);
