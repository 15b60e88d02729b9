/* The seccomp listeners, and the table of what is done about each trapped call. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Learns the system call numbers of each architecture. */
void traps_setup(void);

/* Takes over *fd, the listener of a process that has entered the login. */
MUST_CHECK int traps_listen(struct sandbox *sandbox, struct login *login, int *fd);
