/* Loading a policy for the compiled copy, which has to know what it was made from. */
#pragma once

#include "lib/policy/file.h"
#include "lib/policy/policy.h"

struct source {
	char *path;
	mode_t type; /* as for stamp_take() */
	struct stamp stamp;
	char *text; /* NULL unless it is a file of the policy; empty if blank or unreadable */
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
 * policy_load_sources(), which first gives an emptied file time to be filled. `sources` and
 * `problems` are zeroed. *began is when the reading that counts began, on the real-time clock.
 */
struct policy *saved_load(const char *conf, struct sources *sources, struct problems *problems,
			  int64_t *began);

/* The decision for one file. `first`: no earlier reading has found an empty one. */
bool saved_needs_another_look(const struct source *source, int64_t began, bool first);

/*
 * The last policy that was stored, and when, as a Unix time. It refuses the accounts that it would
 * leave freer than the `present` files may ask. NULL if none can stand in for these files.
 */
struct policy *policy_load_last_good(const char *conf, const struct sources *present,
				     const struct problems *faults, int64_t *stored_at);
