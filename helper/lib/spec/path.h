/* Paths as the policy writes them. All but the last function look at the text alone. */
#pragma once

#include <limits.h>

#include "lib/base/path.h"
#include "lib/spec/account.h"
#include "lib/spec/settings.h"

/* Drops doubled and trailing slashes and "." components. */
void path_tidy(char *path);

/* The descriptor that a path such as /dev/stdin or /dev/fd/3 stands for, or -1. */
int path_descriptor(const char *path);

/* Accepts a path that starts with "/", is "~" or starts with "~/", and has no "..". */
MUST_CHECK int path_check(const char *path, struct error *err);

/* Refuses what a shell or another program would expand and we would not: *, $USER, %h. */
MUST_CHECK int path_check_literal(const char *path, struct error *err);

/* True if it differs from one account to the next. */
bool path_is_personal(const char *path);

/* Replaces %g. What it leaves still has to go through one of the next two. */
MUST_CHECK int path_fill_group(char *out, size_t size, const char *path, const char *group,
			       struct error *err);

/* Replaces ~, %u and %U in text that holds several paths: ~ may also follow a : or a =. */
MUST_CHECK int path_expand_parts(char *out, size_t size, const char *text,
				 const struct account *account, struct error *err);

/* Replaces ~, %u and %U. */
MUST_CHECK int path_expand(char *out, size_t size, const char *path, const struct account *account,
			   struct error *err);

/* True if the system, and not a user's work, lives there. */
bool path_is_system_folder(const char *path);

/* An entry of `binds`: "/host/path:/inside", with ":ro" or ":rw" after it. */
struct bind {
	char source[PATH_MAX], target[PATH_MAX];
	bool writable;
};

MUST_CHECK int bind_parse(struct bind *bind, const char *text, struct error *err);
MUST_CHECK int bind_check(const char *text, struct error *err);

/* The first path of a list that holds `path`, or NULL. The second resolves each one first. */
const char *paths_find_holder(const struct setting_value *list, const char *path);
const char *paths_find_real_holder(const struct setting_value *list, const char *real);
