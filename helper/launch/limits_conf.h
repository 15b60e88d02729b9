/* What pam_limits will do to an account, as far as it bears on the sandbox. */
#pragma once

#include "lib/spec/account.h"

#define LIMITS_LOCKS_FIX "take that line out: the limit marks the sandbox, and Linux ignores it"

/* A line that sets a hard limit. */
struct limits_line {
	char *place; /* FILE:LINE */
	char domain[256], item[16];
	int64_t value; /* in the file's unit; -1 for none */
};

struct limits_conf {
	struct limits_line *lines;
	size_t count;
};

/* Reads limits.conf and limits.d. What cannot be read is passed over. Zero `conf` first. */
MUST_CHECK int limits_conf_read(struct limits_conf *conf, struct error *err);
void limits_conf_free(struct limits_conf *conf);
#define AUTO_LIMITS __attribute__((cleanup(limits_conf_free)))

/* The line that limits `item` for the account, or NULL if it is unlimited. */
const struct limits_line *limits_conf_find(const struct limits_conf *conf,
					   const struct account *account, const char *item);

/*
 * Fails if pam_limits, in the helper's parent, takes away the limit that holds the tag. It may run
 * after the module, and the login would then fail where sshd can no longer say why.
 */
MUST_CHECK int limits_conf_admit(const struct account *account, struct error *err);
