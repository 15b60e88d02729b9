/* The processes that a sandbox's network walls rest on. */
#pragma once

#include "supervisor/state/sandbox.h"

/* WIRE_NETWORK, which it answers. -1 if the login cannot go on. */
MUST_CHECK int network_take(struct sandbox *sandbox, const struct login *login,
			    struct message *message);

/* Ends the relay, and waits for it. */
void network_end(void);
