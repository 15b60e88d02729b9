/* The arguments on the module's PAM line. The module obeys them, and `check` explains them. */
#pragma once

#include "lib/spec/spec.h"

#define ARGUMENTS_HINT                                                                             \
	"the arguments are conf=/PATH, exempt=NAME,@GROUP, minimum_uid=N, "                        \
	"on_error=refuse|last_good and debug"

/* Its strings are those that it was parsed from. */
struct arguments {
	const char *const *words;
	size_t count;
	const char *conf;
	uid_t minimum_uid;
	bool debug;
	bool last_good;	 /* on_error=last_good */
	const char *bad; /* the first that is not understood, or NULL */
};

struct arguments arguments_parse(const char *const *words, size_t count);

/* Calls visit() for each NAME or @GROUP of every exempt=, until it returns true. */
bool arguments_find_exempt(const struct arguments *arguments,
			   bool (*visit)(const char *name, void *context), void *context);

/*
 * True if minimum_uid= or exempt= lets the account pass. `lookup_error` names a group that did not
 * resolve, and is otherwise left empty.
 */
bool arguments_spare(const struct arguments *arguments, const struct account *account,
		     struct error *lookup_error);
