/* The budget in force: the policy's, less what `restrict` and on_exec have given up. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Puts the terms and `narrowed` in force. If the kernel refuses, the sandbox ends. */
void narrow_apply(struct sandbox *sandbox);

/* From a login or a reload. What was narrowed stays narrowed. */
void narrow_set_terms(struct sandbox *sandbox, const struct terms *terms);

MUST_CHECK int narrow_restrict(struct sandbox *sandbox, const struct restrict_request *request,
			       struct error *err);
