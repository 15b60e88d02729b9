/* Following the rules that start and end, and ending what began before a final one. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Takes the terms and the packed timeline of a reload. */
MUST_CHECK int timed_rules_reload(struct sandbox *sandbox, const struct terms *terms,
				  const void *bytes, size_t size, struct error *err);

/* Takes those of a login, unless it read the policy before the latest reload. */
MUST_CHECK int timed_rules_join(struct sandbox *sandbox, const struct join *join,
				struct error *err);

/* Brings the sandbox up to this Unix time. Returns that of the next change, or 0. */
int64_t timed_rules_follow(struct sandbox *sandbox, int64_t now);

/* A login has come: earlier work that a final rule ends must be gone before it can enter. */
void timed_rules_make_way(struct sandbox *sandbox);
