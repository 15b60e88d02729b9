/* What an interactive login is told after its limits. */
#pragma once

#include "supervisor/state/sandbox.h"

/* The policy's greeting, the deadline, and a final rule that is near. */
void greeting_write(struct sandbox *sandbox, pid_t tid, dev_t terminal);
