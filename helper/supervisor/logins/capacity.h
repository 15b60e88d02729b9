/* Whether the sandbox takes one more login, or one more process from a host. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Also makes its terms the sandbox's where they should be, and sets login->rescue. */
MUST_CHECK int capacity_admit_login(struct sandbox *sandbox, struct login *login,
				    const struct join *join, struct error *err);
MUST_CHECK int capacity_admit_process(struct sandbox *sandbox, const struct login *login, pid_t pid,
				      struct error *err);

/* Its carrier has come in. Past max_logins, that has a short time in which to start a session. */
void capacity_await_session(struct sandbox *sandbox, struct login *login);

/* False for a login past max_logins whose process, or whose carrier, has no terminal. */
bool capacity_admit_spare(struct sandbox *sandbox, struct login *login, pid_t pid);

/* Ends such a login when its time is up. */
void capacity_expire(struct sandbox *sandbox, struct login *login);

/*
 * For each child of sshd's carrier: a shell or a command, perhaps on a shared connection. Returns
 * 0, or the HELLO_ error that says why not.
 */
int capacity_admit_session(struct sandbox *sandbox, struct login *login);
