/*
 * How an account's logins and brokers take turns while they are outside its budget. They share one
 * file. A place is a lock on a byte of it, which ends with its process and passes to no child.
 *
 * A file that cannot be used holds nobody up.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/rate.h"

#define TURNS_FOLDER ".turns"

enum turn_kind {
	TURN_LOGIN,
	TURN_JOB,      /* a login by cron or at */
	TURN_NEXT_JOB, /* the one job that may compete with people for the account's lock */
	TURN_TOOL,     /* passwd or crontab */
};

/* How many of an account's logins may wait at one time, and as many jobs: a whole crontab. */
#define TURNS_QUEUE_LENGTH 100

enum turn_rate {
	RATE_TOOLS,
	RATE_JOBS,
	RATE_REFUSED_LOGINS,
	RATE_REFUSED_JOBS,
	RATE_CHECKED_JOBS, /* by the account stack */
};

/* For root. Makes the file if need be, in TURNS_FOLDER of `dir`. -1 with errno set on failure. */
int turns_open(const char *dir, uid_t uid);

/* False if all `places` of that kind are taken. */
bool turns_take(int file, enum turn_kind kind, int places);

/* Waits for the first place of that kind. False if the deadline passes. */
bool turns_await(int file, enum turn_kind kind, int64_t deadline);

void turns_leave(int file, enum turn_kind kind);

/* As rate_allows(). Two that ask at the same instant may count as one. */
bool turns_rate_allows(int file, enum turn_rate which, struct rate_limit limit, int64_t *denied);
