/* The parts of `sandlock explain`. */
#pragma once

#include "cli/common/cli.h"
#include "lib/pam/stack.h"

/* account.c: what a login of one account would get, and why. */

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

/* --path and --connect. Each adds its answer to the JSON object, or prints it if that is NULL. */
MUST_CHECK int explain_path(const struct explanation *e, const char *path, json_object *into,
			    struct error *err);
MUST_CHECK int explain_connect(const struct explanation *e, const char *target, json_object *into,
			       struct error *err);

/* settings.c: an account's settings, with their sources. */
json_object *explain_settings_json(const struct spec *spec);

/* Those that the policy gives come first. -1 if there is no memory. */
MUST_CHECK int explain_settings_print(const struct spec *spec);
