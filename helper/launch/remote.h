/* Where a login comes from, for login_from. */
#pragma once

#include "lib/spec/spec.h"
#include "lib/wire/helper_messages.h"

/* Fails with the reason if login_from keeps this login out. The helper's parent is the host. */
MUST_CHECK int remote_admit(const struct spec *spec, const struct helper_request *request,
			    struct error *err);
