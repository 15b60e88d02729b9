/* A deadline for system calls that have no timeout of their own. Never for use in the module. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From `nanoseconds` on until alarm_stop(), calls that wait are interrupted with EINTR. */
void alarm_start(int64_t nanoseconds);
void alarm_stop(void);

/*
 * For a system call that restarts itself when interrupted. `attempt` may do nothing but make it.
 * False if it was abandoned, perhaps just after it had succeeded.
 */
bool alarm_attempt(int64_t nanoseconds, void (*attempt)(void *argument), void *argument);
