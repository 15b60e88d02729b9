/* A deadline for system calls that have no timeout of their own. Never for use in the module. */
#pragma once

#include <stdint.h>

/* From `nanoseconds` on until alarm_stop(), calls that wait are interrupted with EINTR. */
void alarm_start(int64_t nanoseconds);
void alarm_stop(void);
