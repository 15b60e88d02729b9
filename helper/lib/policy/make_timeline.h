/* From the policy to an account's timeline. The helper and the command do this. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/wire/timeline.h"

/* What a running sandbox is told when the policy no longer confines its account. */
void timeline_lift(struct terms *terms, struct wall_digests *digests);

/*
 * Resolves spec->account for this moment, as policy_resolve() does. If the account has managers, a
 * final rule's not_after, or rules that start or end, spec->timeline gets them; with
 * `only_confined`, only if it is confined.
 */
MUST_CHECK enum verdict timeline_resolve(const struct policy *policy, struct spec *spec,
					 bool only_confined, struct error *err);
