/* Ending sandboxes: by asking their supervisors, and where that fails by force. */
#pragma once

#include "cli/inventory/inventory.h"

/*
 * Sends a stop (or with WIRE_SWEEP, a sweep) to every target that runs and has not been refused,
 * and waits for the outcomes. A whole stop also ends those whose supervisor hangs or is dead.
 */
void stop_all(struct inventory *inventory, enum wire_type request, enum stop_scope scope);

/* outcome.reason where no supervisor gave one. */
#define REASON_SUPERVISOR_KILLED "supervisor-killed"
#define REASON_SUPERVISOR_DIED "supervisor-died"

/* Kills the supervisor, and waits until its keeper has ended the rest. */
MUST_CHECK int stop_by_force(struct target *target, struct error *err);

/* Clears what a dead supervisor left, unless a login has done so meanwhile. */
MUST_CHECK int stop_clear_dead(struct target *target, const char *state_dir, struct error *err);
