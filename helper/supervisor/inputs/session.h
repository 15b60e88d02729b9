/* A login's connection: admitting the login, and taking its walls and its processes in. */
#pragma once

#include "supervisor/state/sandbox.h"

/*
 * Opens a login on *socket, which it takes over and answers on. err->errnum is EBUSY if the
 * sandbox is ending, and a fresh one can be had soon.
 */
MUST_CHECK int login_open(struct sandbox *sandbox, int *socket, const struct join *join,
			  struct error *err);
