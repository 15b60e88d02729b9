/*
 * Runs inside the sandbox that have limits of their own. Their processes stay members of their
 * login, so the sandbox's budget binds them as before.
 */
#pragma once

#include "supervisor/state/sandbox.h"

/* nested.c: who belongs to which run, and how a run ends. */

/* Sets front->opened, and takes over *socket. */
MUST_CHECK int nested_open(struct sandbox *sandbox, struct member *front, int *socket);

/* Sends the totals, and ends the run. `cpu` is the front's own figure, which misses no tick. */
void nested_close(struct sandbox *sandbox, struct nested_run *run, int64_t cpu);

/* Call the first when the member's parent is known, and before its CPU time is sampled. */
void nested_arrive(struct sandbox *sandbox, struct member *member);
void nested_part(struct sandbox *sandbox, struct member *member);

/* After a poll: applies each run's limits, and frees those that are over. */
void nested_enforce(struct sandbox *sandbox);

/* nested_limits.c: holding a run to its limits. */

/* The member has run, and has waited for children that had run, for so much longer. */
void nested_charge(const struct member *member, int64_t ran, int64_t children);

/* False, and the run is told, if so many more bytes would take the member's run past its cap. */
bool nested_grant(struct sandbox *sandbox, const struct member *member, int64_t bytes);

/* Kills its processes, now and as they are found. */
void nested_end(struct sandbox *sandbox, struct nested_run *run);

/* Returns how long the run can be left alone while it is busy. */
int64_t nested_apply_limits(struct sandbox *sandbox, struct nested_run *run);
