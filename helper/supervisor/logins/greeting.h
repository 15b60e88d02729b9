/* Finding a login's interactive shell, where no trapped call shows it. */
#pragma once

#include "supervisor/state/sandbox.h"

/* A process has come into the login. */
void greeting_expect(struct sandbox *sandbox, struct login *login);
void greeting_look(struct sandbox *sandbox);
