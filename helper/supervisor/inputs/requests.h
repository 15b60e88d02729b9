/* What can be asked over the control socket, and by whom. */
#pragma once

#include "supervisor/state/sandbox.h"

union request {
	struct join join;
	struct terms terms;
	struct status_request status;
	struct restrict_request narrowing;
	struct stop_request stop;
};

/* Carries out a message that was read into a `union request`. It may take the client's socket. */
MUST_CHECK int requests_dispatch(struct sandbox *sandbox, struct client *client,
				 const struct message *message, struct error *err);
