/* Making the compiled policy, storing it, and going back to the last one that was valid. */
#pragma once

#include "lib/parser/load.h"
#include "lib/policy/rules.h"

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

/*
 * The last policy that was stored, and when, as a Unix time. It refuses the accounts that it would
 * leave freer than the `present` files may ask. NULL if none can stand in for these files.
 */
struct policy *compile_last_good(const char *conf, const struct sources *present,
				 const struct problems *faults, int64_t *stored_at);
