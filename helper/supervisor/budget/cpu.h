/* max_cpu and cpu_burst. */
#pragma once

#include "supervisor/budget/decide_limits.h"
#include "supervisor/state/sandbox.h"

/* cpu.c: CPU time: what the members use, and the balance that max_cpu and cpu_burst allow. */

bool cpu_has_run(const struct member *member);

/* Charges what the member, and the children that it has waited for, used since last time. */
void cpu_sample(struct sandbox *sandbox, struct member *member);
void cpu_part(struct sandbox *sandbox, struct member *member);

struct cpu_terms cpu_terms_of(const struct sandbox *sandbox);

/* Brings the balance up to now. */
void cpu_settle(struct sandbox *sandbox, int64_t used);

void cpu_set_paused(struct sandbox *sandbox, bool paused);

/* balance.c: carrying an account's balance of CPU time from one sandbox to the next. */

/* As root. If there can be no file, this sandbox starts with a balance of 0. */
void balance_load(struct sandbox *sandbox, bool has_cpu_burst);

/* After each settlement. It writes only once enough has been spent, so never while nothing runs. */
void balance_follow(const struct sandbox *sandbox, int64_t used);

void balance_save(const struct sandbox *sandbox);
