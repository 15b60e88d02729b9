/* What can be asked over the control socket, and by whom. */
#pragma once

#include "supervisor/state/sandbox.h"

/* A longer request is refused unread. */
#define REQUEST_MAX_SIZE (32 * KIB)

/* Carries out a message. It may take the client's socket. */
MUST_CHECK int requests_dispatch(struct sandbox *sandbox, struct client *client,
				 struct message *message, struct error *err);
