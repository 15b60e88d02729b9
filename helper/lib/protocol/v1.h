/* Talking to a supervisor of the first release, which knows only structures of a fixed layout. */
#pragma once

#include "lib/protocol/protocol.h"

/* Fails, naming it, if the request has something essential that the release does not know. */
MUST_CHECK int v1_send(int socket, enum wire_type type, const void *request, int64_t deadline,
		       struct error *err);

/* What the release does not say is left zero. Trusts nothing in the answer. */
MUST_CHECK int v1_expect(int socket, enum wire_type type, void *answer, int64_t deadline,
			 struct error *err);
