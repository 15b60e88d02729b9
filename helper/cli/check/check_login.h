/* check --login: what bound a real session, beside what the policy says should have. */
#pragma once

#include "cli/check/check_parts.h"

/* Adds to the report, and returns the same facts as JSON; NULL if no session could be tried. */
json_object *check_login(struct check *check, const char *user, const char *service,
			 struct error *err);
