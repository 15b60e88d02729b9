/* The budget in force: the policy's, less what `restrict` and on_exec have given up. */
#pragma once

#include "supervisor/state/sandbox.h"

/* From a login or a reload. What was narrowed stays narrowed. */
void narrow_set_terms(struct sandbox *sandbox, const struct terms *terms);

MUST_CHECK int narrow_restrict(struct sandbox *sandbox, const struct restrict_request *request,
			       struct error *err);

/* Answers CALL_EXEC. */
void narrow_on_exec(struct sandbox *sandbox, struct login *login, const struct call *call);
