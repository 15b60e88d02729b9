/* The budget in force: the policy's, less what `restrict` and on_exec have given up. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Puts the terms and `narrowed` in force. If the kernel refuses, the sandbox ends. */
void narrow_apply(struct sandbox *sandbox);

/* From a login or a reload. What was narrowed stays narrowed. */
void narrow_set_terms(struct sandbox *sandbox, const struct terms *terms);

/* Gives the open logins the terms' timeout, as a reload does and a new login does not. */
void narrow_set_timeouts(struct sandbox *sandbox);

/* Fails if the request would raise one of the `current` limits, or cannot be enforced. */
MUST_CHECK int narrow_check(struct sandbox *sandbox, const struct restrict_request *request,
			    struct budget current, struct error *err);
