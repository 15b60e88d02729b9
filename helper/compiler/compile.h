/* Making the compiled policy and storing it. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/util.h"

struct compilation {
	char *data; /* a file of records, for the caller to free */
	size_t size;
	int64_t began; /* on the real-time clock */
	bool valid;    /* it is one to store */
};

/*
 * If the files have problems, the result holds them. With an account's name it holds the last good
 * policy as well, if that may serve the account.
 */
MUST_CHECK int compile_policy(struct compilation *result, const char *conf,
			      const char *last_good_for, struct error *err);

/* Replaces the stored copy in one step. Only root can. */
MUST_CHECK int compile_store(const struct compilation *result, const char *conf, struct error *err);
