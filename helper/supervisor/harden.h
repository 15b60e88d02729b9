/* What the supervisor gives up before it hears from any confined process. */
#pragma once

#include "lib/wire/supervisor_setup.h"

/* Leaves the session, the signal handling and the limits of whoever came first. */
MUST_CHECK int harden_detach(struct error *err);

/* The supervisor of a run keeps its caller's uid. */
MUST_CHECK int harden_drop_privileges(const struct supervisor_setup *setup, bool is_login,
				      struct error *err);

MUST_CHECK int harden_filter(struct error *err);
