/* The control socket: who may connect, and how often. */
#pragma once

#include "supervisor/state/sandbox.h"

/* `socket` is the listening socket, or -1. `starter` is connected to whoever started us. */
MUST_CHECK int control_setup(struct sandbox *sandbox, int socket, int starter);
void control_resume(struct sandbox *sandbox);
