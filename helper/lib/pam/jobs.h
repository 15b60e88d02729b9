/* Whether the jobs that an account leaves with cron or at would be confined. */
#pragma once

#include "lib/pam/stack.h"

enum scheduler {
	SCHEDULER_CRON,
	SCHEDULER_AT,
};

struct job_gap {
	const char *service;
	char cause[512];
	char fix[512];
};

/*
 * True if the scheduler's stack is sure to hold the account to the policy `conf`. Otherwise `gap`
 * says why not. An account without a name stands for any.
 */
bool jobs_are_confined(const struct stacks *stacks, enum scheduler scheduler, const char *conf,
		       const struct account *account, struct job_gap *gap);
