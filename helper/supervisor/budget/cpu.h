/* max_cpu: counting CPU time, and the duty cycle. It also keeps a paused sandbox held. */
#pragma once

#include "supervisor/state/sandbox.h"

bool cpu_has_run(const struct member *member);

/* Charges what the member, and the children that it has waited for, used since last time. */
void cpu_sample(struct sandbox *sandbox, struct member *member);
void cpu_part(struct sandbox *sandbox, struct member *member);

/* Holds or releases the members, as the balance demands. */
void cpu_enforce(struct sandbox *sandbox);

void cpu_set_paused(struct sandbox *sandbox, bool paused);
