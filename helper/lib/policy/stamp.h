/* What tells one state of a file from another, without reading it. */
#pragma once

#include <sys/stat.h>

#include "lib/base/util.h"

/* All zero: there is no such file. */
struct stamp {
	int64_t device, inode, size, modified, changed;
};

struct stamp stamp_of(const struct stat *status);

/* Of a file of the host's, or with `type` of the policy's, which is opened as a login would. */
bool stamp_take(struct stamp *stamp, const char *path, mode_t type);

/*
 * File times move in steps, so a second edit within the step would leave the same stamp. True if
 * that cannot happen to a stamp that was taken at `taken` or later.
 */
bool stamp_is_settled(const struct stamp *stamp, int64_t taken);

/* The size of the host's memory, on which percentages rest; or -1. */
int64_t stamp_memory(void);
