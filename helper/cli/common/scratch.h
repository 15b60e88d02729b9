/* A temporary folder that can be had even when the disk is full. */
#pragma once

#include <limits.h>

#include "lib/base/error.h"

#define SCRATCH_PARENT "/var/tmp"

/*
 * Makes a folder of mode 700 whose name starts with `prefix`: in SCRATCH_PARENT if that has room
 * for `wanted` bytes, and otherwise in the temporary folder that has the most room.
 */
MUST_CHECK int scratch_make(char path[PATH_MAX], const char *prefix, int64_t wanted,
			    struct error *err);

/* The bytes that can still be stored there without root's reserve, in small files. -1 if unknown.
 */
int64_t scratch_room(const char *path);
