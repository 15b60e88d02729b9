/* check --login: what bound a real session, beside what the policy says should have. */
#pragma once

#include "cli/check/check_parts.h"

/* Fails only if no session could be tried. `service` may be NULL. */
MUST_CHECK int check_login(struct check *check, const char *user, const char *service,
			   struct error *err);
