/* timeout, idle_timeout, max_lifetime and not_after. The supervisor needs no timer unit. */
#pragma once

#include "supervisor/state/sandbox.h"

MUST_CHECK int deadlines_setup(struct sandbox *sandbox);

/* Warns of what is near, begins to end what is due, and sets deadlines.due. */
void deadlines_apply(struct sandbox *sandbox);
