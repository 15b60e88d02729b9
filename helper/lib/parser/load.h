/* Loading a policy for the compiled copy, which has to know what it was made from. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/policy/stamp.h"

struct source {
	char *path;
	mode_t type; /* as for stamp_take() */
	struct stamp stamp;
	char *text; /* of a file of the policy, empty if it is blank or unreadable; otherwise NULL
		     */
};

/* Zero it before use. */
struct sources {
	struct source *items;
	size_t count;
	bool incomplete; /* for want of memory, or of a stamp */
};

/* Copies the path and the text. */
void sources_add(struct sources *sources, const char *path, mode_t type, struct stamp stamp,
		 const char *text);
void sources_free(struct sources *sources);
#define AUTO_SOURCES __attribute__((cleanup(sources_free)))

/* policy_load() as for a login. Adds all that it reads to `sources`, stamped before the reading. */
struct policy *policy_load_sources(const char *path, struct sources *sources,
				   struct problems *problems);

/* A policy from the texts alone. */
struct policy *policy_load_texts(const char *path, const struct sources *sources,
				 struct problems *problems);

/*
 * The last policy that was stored, and when, as a Unix time. It refuses the accounts that it would
 * leave freer than the `present` files may ask. NULL if none can stand in for these files.
 */
struct policy *policy_load_last_good(const char *conf, const struct sources *present,
				     const struct problems *faults, int64_t *stored_at);
