/* Closing a login's descriptors, and freeing it. */
#pragma once

#include "supervisor/state/sandbox.h"

void listener_close(struct sandbox *sandbox, struct listener *listener);
void login_close_session(struct sandbox *sandbox, struct login *login);

/* Frees the login if it has neither a session nor a process left. */
void login_retire_if_over(struct sandbox *sandbox, struct login *login);

void login_retire(struct sandbox *sandbox, struct login *login);
