/* Making the compiled policy and storing it. */
#pragma once

#include "lib/policy/policy.h"

struct compilation {
	char *data; /* a file of records, for the caller to free */
	size_t size;
	int64_t began;	       /* on the real-time clock */
	bool valid;	       /* it is one to store */
	struct policy *policy; /* what it was made from, or NULL */
};

/* The login that a result is for. */
struct compile_request {
	const char *user;
	/* If the files have problems, add the last good policy, provided that it may serve. */
	bool last_good;
	/* If not NULL, leave out the missing groups that this account can do without. */
	const struct account *refused;
};

/* If the files have problems, the result holds them. */
MUST_CHECK int compile_policy(struct compilation *result, const char *conf,
			      const struct compile_request *request, struct error *err);
void compile_free(struct compilation *result);

/* Replaces the stored copy in one step. Only root can. */
MUST_CHECK int compile_store(const struct compilation *result, const char *conf, struct error *err);
