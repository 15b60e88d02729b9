/* Paths as the policy writes them. Everything here looks at the text alone. */
#pragma once

#include "lib/base/path.h"
#include "lib/spec/account.h"

/* Drops doubled and trailing slashes and "." components. */
void path_tidy(char *path);

/* Accepts a path that starts with "/", is "~" or starts with "~/", and has no "..". */
MUST_CHECK int path_check(const char *path, struct error *err);

/* Refuses what a shell or another program would expand and we would not: *, $USER, %h. */
MUST_CHECK int path_check_literal(const char *path, struct error *err);

/* Replaces ~ and %u. */
MUST_CHECK int path_expand(char *out, size_t size, const char *path, const struct account *account,
			   struct error *err);

/* True if the system, and not a user's work, lives there. */
bool path_is_system_folder(const char *path);
