/* What a login of one account would get, and why. */
#pragma once

#include <limits.h>

#include "cli/common/cli.h"
#include "lib/pam/stack.h"

/* Set the first two and the specification's account; explanation_find() does the rest. */
struct explanation {
	const struct policy *policy;
	int64_t at; /* a Unix time */
	struct spec spec;
	bool confined;
	char reason[PATH_MAX]; /* why not */
};

/* Fails if logins are refused. `spares` is the PAM line that lets the account pass, or NULL. */
MUST_CHECK int explanation_find(struct explanation *e, const struct stack_line *spares,
				struct error *err);

void explanation_json(const struct explanation *e, json_object *into);
MUST_CHECK int explanation_print(const struct explanation *e, struct error *err);
