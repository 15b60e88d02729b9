/* When the meter has to look next. */
#pragma once

#include "supervisor/state/sandbox.h"

/* No less than the sandbox used when its members were last sampled. */
int64_t memory_at_most(const struct sandbox *sandbox);

/* How long that many threads can be left alone, before they could get past a limit. */
int64_t pacing_gap(const struct sandbox *sandbox, int threads);

/* How long the sandbox can be left alone, even if it fills every core. */
int64_t pacing_leeway(const struct sandbox *sandbox);

/* Something is happening: makes sure that a poll follows soon. */
void pacing_wake(struct sandbox *sandbox);

void pacing_doorbell(struct sandbox *sandbox, pid_t pid);
