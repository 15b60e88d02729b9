/* The command's part in the compiled policy. */
#pragma once

#include "lib/policy/policy.h"

/* A format, for the time at which it was stored. */
#define LAST_GOOD_NOTICE                                                                           \
	"logins get the last good policy, of %s (on_error=last_good), or are refused where "       \
	"the broken files may ask for more"

/* Makes the present files the last good policy, if they are valid and the caller is root. */
void stored_policy_refresh(const char *conf);

/*
 * For a policy that does not load: the one that logins get instead, and when it was stored. NULL if
 * they are refused, or if the caller may not read it.
 */
struct policy *stored_policy_in_use(const char *conf, int64_t *stored_at);
