/* What the supervisor gives up before it hears from any confined process. */
#pragma once

#include "lib/protocol/system_account.h"
#include "lib/spec/spec.h"

/* Leaves the session, the signal handling and the limits of whoever came first. */
MUST_CHECK int harden_detach(struct error *err);

/* `system` is NULL for a run, whose supervisor keeps its caller's uid. */
MUST_CHECK int harden_drop_privileges(const struct system_account *system, const struct spec *spec,
				      struct error *err);

MUST_CHECK int harden_filter(struct error *err);
