/* The event loop. */
#pragma once

#include "supervisor/state/sandbox.h"

MUST_CHECK int loop_setup(struct sandbox *sandbox, struct error *err);

/* Runs what is due, and returns when something next will be. */
int64_t loop_run_due(struct sandbox *sandbox);

/* Returns when no login is left. */
MUST_CHECK int loop_run(struct sandbox *sandbox);
