/* The contents of regular files that a user controls. On failure each returns -1 with errno set. */
#pragma once

#include "lib/base/util.h"

/* Copies into the empty file `to`. Holes stay holes, so a vast sparse file costs nothing. */
MUST_CHECK int copy_contents(int dir, const char *name, int to);

/* 1 if the files of that name in the two folders hold the same bytes, 0 if not. */
MUST_CHECK int copy_is_same(int one_dir, int other_dir, const char *name);
