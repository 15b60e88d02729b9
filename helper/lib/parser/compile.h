/* Making the compiled policy, storing it, and going back to the last one that was valid. */
#pragma once

#include "lib/policy/rules.h"

struct compilation {
	char *data; /* a file of records, for the caller to free */
	size_t size;
	int64_t began; /* on the real-time clock */
	bool valid;    /* it is one to store */
};

/* If the files have problems, the result holds them; with `last_good`, that policy as well. */
MUST_CHECK int compile_policy(struct compilation *result, const char *conf, bool last_good,
			      struct error *err);

/* Replaces the stored copy in one step. Only root can. */
MUST_CHECK int compile_store(const struct compilation *result, const char *conf, struct error *err);

/* The last policy that was stored, and when, as a Unix time. NULL if there is none to be had. */
struct policy *compile_last_good(const char *conf, int64_t *stored_at);
