/* The account's extension and lasting restrictions. Each change is stored before it counts. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Reads what is stored, the first time. */
MUST_CHECK int lasting_load(struct sandbox *sandbox, struct error *err);

/* Ends the restrictions that have run out by this Unix time. Returns when the next does, or 0. */
int64_t lasting_follow(struct sandbox *sandbox, int64_t now);

MUST_CHECK int lasting_extend(struct sandbox *sandbox, const struct extend_request *request,
			      uid_t by, struct error *err);

/* Any `restrict`: with `seconds` it lasts, and `reset` also drops those that do. */
MUST_CHECK int lasting_restrict(struct sandbox *sandbox, const struct restrict_request *request,
				uid_t by, struct error *err);
