/* max_processes: answering forks, and finding the children that they made. */
#pragma once

#include "supervisor/state/sandbox.h"

void forks_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* Looks for the children of the forks allowed so far. */
void forks_sweep(struct sandbox *sandbox);

/* Sweeps, and answers the forks that were kept waiting. */
void forks_settle(struct sandbox *sandbox);

/* Whether a host may bring one more process into the login. */
bool forks_admit(struct sandbox *sandbox, const struct login *login);

/* True if a new login could not start a shell and a command without the reserve. */
bool forks_pressed(struct sandbox *sandbox);

void forks_forget_listener(struct sandbox *sandbox, int listener);
