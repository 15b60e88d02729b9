/* The disks that a cap on I/O applies to. */
#pragma once

#include "lib/base/util.h"

/* Calls visit() with each disk's MAJOR:MINOR until it returns -1, and then fails too. */
MUST_CHECK int disks_each(int (*visit)(const char *device, void *context), void *context);
