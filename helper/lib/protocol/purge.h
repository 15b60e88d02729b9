/* Ending a sandbox that has lost its supervisor. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/*
 * Kills every process that bears this sandbox's tag, until none is left. Unless `owner` is 0, it
 * takes only those of that account. Returns how many.
 */
int purge_sandbox(uint32_t sandbox, uid_t owner);
