/* What the logins lack of their policy. Each keeps its own list for as long as it has processes. */
#pragma once

#include "supervisor/state/sandbox.h"

void degraded_note_login(struct sandbox *sandbox, struct login *login, const struct lacks *lacks);

/* Adds what any login lacks, with the oldest login's cause. */
void degraded_gather(const struct sandbox *sandbox, struct lacks *lacks);
