/* Ending a sandbox that has lost its supervisor. */
#pragma once

#include <stdint.h>

/* Kills every process that bears this sandbox's tag, until none is left. Returns how many. */
int purge_sandbox(uint32_t sandbox);
