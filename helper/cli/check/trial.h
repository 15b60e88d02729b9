/* A real PAM session, held open while it is examined. */
#pragma once

#include "cli/check/trial_probe.h"

enum trial_outcome {
	TRIAL_FAILED, /* for a reason of our own */
	TRIAL_REFUSED,
	TRIAL_OPEN,
};

struct trial_result {
	enum trial_outcome outcome;
	struct error err;
	pid_t pid; /* of the session's one process */
	struct probe probe;
};

struct trial {
	pid_t host;
	int socket;
	struct trial_result result;
};

#define AUTO_TRIAL __attribute__((cleanup(trial_close)))

/* For root. A refusal is a result, not a failure. Zero `trial` first. */
MUST_CHECK int trial_open(struct trial *trial, const char *service, const char *user,
			  struct error *err);
void trial_close(struct trial *trial);
