/*
 * Groups that have left the directory. To the name service a deleted group, a misspelt one and one
 * whose directory is down all look alike. So we remember each group that has resolved, and it has
 * lapsed only if the source that had it now lacks it, and still has other groups.
 */
#pragma once

#include "lib/policy/rules.h"

/* For root. The groups of `user`, which may be NULL, are known to the directory too. */
void lapse_remember(const struct policy *policy, const char *user);

/* For root: an old name that is typed into a later policy is a misspelling. */
void lapse_forget_others(const struct policy *policy);

/* If so, group->gid is the one that it had. */
bool lapse_has_happened(struct named_group *group);

/*
 * True if the group does not resolve, and the account cannot be judged without it. With no
 * account, true if that goes for everyone.
 */
bool lapse_refuses(const struct rule *rule, struct named_group *group,
		   const struct account *account);

/* True, with a sentence, if the rule goes on without that group, and does not say missing_ok. */
bool lapse_describe(const struct rule *rule, struct named_group *group, struct error *what);
