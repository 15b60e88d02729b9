/* CPU time: what the members use, and the balance that max_cpu and cpu_burst allow. */
#pragma once

#include "supervisor/budget/decide.h"
#include "supervisor/state/sandbox.h"

bool cpu_has_run(const struct member *member);

/* Charges what the member, and the children that it has waited for, used since last time. */
void cpu_sample(struct sandbox *sandbox, struct member *member);
void cpu_part(struct sandbox *sandbox, struct member *member);

/* In a cgroup, the total follows this alone. */
void cpu_charge_cgroup(struct sandbox *sandbox, int64_t time);

struct cpu_terms cpu_terms_of(const struct sandbox *sandbox);

/* Brings the balance up to now. */
void cpu_settle(struct sandbox *sandbox, int64_t used);

void cpu_set_paused(struct sandbox *sandbox, bool paused);
