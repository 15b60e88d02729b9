/* A real PAM session, held open while it is examined. */
#pragma once

#include <pwd.h>
#include <sys/resource.h>

#include "lib/spec/spec.h"

/* What the session's process finds by trying. */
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

enum session_outcome {
	TRIAL_FAILED, /* for a reason of our own */
	TRIAL_REFUSED,
	TRIAL_OPEN,
};

struct session_result {
	enum session_outcome outcome;
	struct error err;
	pid_t pid; /* of the session's one process */
	struct probe probe;
};

struct trial {
	const char *remote; /* in: where an ssh login is to come from */
	pid_t host;
	int socket;
	struct session_result result;
};

#define AUTO_TRIAL __attribute__((cleanup(session_close)))

/* For root. A refusal is a result, not a failure. Zero `trial` first. */
MUST_CHECK int session_open(struct trial *trial, const char *service, const char *user,
			    struct error *err);
void session_close(struct trial *trial);
