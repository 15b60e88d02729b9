/* One login's own totals: max_total_cpu_time, and the peaks of a run that is tallied. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Acts on what the meter has found since the last call, and hurries the meter if need be. */
void totals_check(struct sandbox *sandbox);

/* A process has come in from the host. A run's clock starts then, with its walls standing. */
void totals_enter(struct sandbox *sandbox, struct login *login, pid_t pid);

/* Like ending_begin(), with no stop_grace. */
void totals_kill(struct sandbox *sandbox, struct login *login, const char *reason, const char *why);
