/* max_memory: how much the sandbox uses, and what happens when that is too much. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Reads the member's cheap figures. `faults` is how many it has had since the last sample. */
void memory_sample(struct sandbox *sandbox, struct member *member, int64_t faults);
void memory_part(struct sandbox *sandbox, struct member *member);

/* Makes memory.used exact, which costs a walk of every member's page tables. */
void memory_measure(struct sandbox *sandbox);

/* The same, if anything has changed and the last walk is long enough ago to afford another. */
void memory_refresh(struct sandbox *sandbox);

/* After a poll: ends the largest processes while the sandbox is over its cap. */
void memory_enforce(struct sandbox *sandbox);

/* The sandbox has fallen asleep: leaves good figures behind. */
void memory_rest(struct sandbox *sandbox);

/* True if a new login could not start a shell without the reserve. */
bool memory_pressed(const struct sandbox *sandbox);

struct view_figures memory_figures(const struct sandbox *sandbox);
