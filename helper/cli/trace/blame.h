/* Who refused a call: one of our walls, with the setting that would allow it, or a file's mode. */
#pragma once

#include "cli/query/query.h"
#include "cli/trace/access.h"

struct blamer {
	bool confined;
	/* Each is NULL if the policy cannot be read, or does not say what these walls are. */
	const struct spec *spec;
	struct survey *survey;
	struct net_rules *net;
};

struct blame {
	bool ours;
	bool probe; /* as far as the call itself shows */
	bool guess; /* neither a mode nor the policy explains it */
	char what[PATH_MAX + 32];
	char cause[2 * PATH_MAX];
};

/* Both are false if nothing was refused. */
bool blame_access(const struct blamer *blamer, const struct access *access, int errnum,
		  struct blame *blame);
bool blame_call(const struct blamer *blamer, const struct traced_thread *thread,
		struct blame *blame);
