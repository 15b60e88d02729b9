/* The names of the sandbox's own terminals. */
#pragma once

#include "supervisor/state/call.h"
#include "supervisor/state/sandbox.h"

/* Answers ioctl(TIOCGPTN), from which ptsname() makes a name. */
void terminal_number_request(struct sandbox *sandbox, struct login *login, const struct call *call);
