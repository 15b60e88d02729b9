/* The helper's part in a login. */
#pragma once

#include "lib/spec/spec.h"
#include "lib/wire/helper_messages.h"

/* Less than the module waits for each answer, so that the user gets our reason and not its guess.
 */
#define LOGIN_ANSWER_TIME (6 * SECOND)

/* Serves a WIRE_SESSION, and closes its descriptor. An error is left to the caller to send. */
MUST_CHECK int login_serve(struct helper_request *request, struct error *err);

/* remote.c: where a login comes from, for login_from. */

/* Fails with the reason if login_from keeps this login out. The helper's parent is the host. */
MUST_CHECK int remote_admit(const struct spec *spec, const struct helper_request *request,
			    struct error *err);
