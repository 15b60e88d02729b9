/* The event loop. */
#pragma once

#include "supervisor/state/sandbox.h"

MUST_CHECK int loop_setup(struct sandbox *sandbox, struct error *err);

/* Returns when no login is left. */
MUST_CHECK int loop_run(struct sandbox *sandbox);
