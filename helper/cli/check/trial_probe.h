/* What a process finds by trying inside a session. */
#pragma once

#include <pwd.h>
#include <sys/resource.h>

#include "lib/base/error.h"

#define PROBE_ACCESSES 6

struct probe_access {
	const char *key;
	const char *what; /* for "it can ..." */
	const char *path; /* NULL for the shell, and "~" for the home */
	int flags;
};

extern const struct probe_access probe_accesses[PROBE_ACCESSES];

struct probe {
	bool no_new_privs;
	bool landlock;
	rlim_t hard_limits[RLIM_NLIMITS];
	int errnums[PROBE_ACCESSES]; /* 0 where it worked */
};

/* Becomes the account first. The process is good for nothing afterwards. */
MUST_CHECK int probe_as(const struct passwd *entry, struct probe *probe, struct error *err);
