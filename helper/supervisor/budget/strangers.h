/* Telling at a glance that a process is no new member. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Both clocks, so that the moment can be found again if the date is set. */
struct moment strangers_now(void);

/* To be called for each process that enters the walls, before it is admitted. */
void strangers_note_entrant(struct sandbox *sandbox, pid_t pid);

/* True only if the pid is free, another account's, or older than `since`, which may be NULL. */
bool strangers_include(const struct sandbox *sandbox, pid_t pid, const struct moment *since);
