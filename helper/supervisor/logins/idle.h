/* What "idle" and "a command in flight" mean. */
#pragma once

#include "supervisor/state/sandbox.h"

/* True if an open login has a foreground job or a remote command. */
bool idle_command_in_flight(struct sandbox *sandbox);

/* Sets deadlines.active_at to now if anything of note has happened since the last call. */
void idle_observe(struct sandbox *sandbox);
