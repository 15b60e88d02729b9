/* Walking, copying and comparing files that a user controls. */
#pragma once

#include <stddef.h>
#include <sys/stat.h>

#include "lib/base/util.h"

/* No walk goes deeper, so that none runs out of descriptors. */
#define LAYER_MAX_DEPTH 200

/* `path` is tree_hash_path() of the entry's path from the top. */
typedef void tree_visitor(uint64_t path, const struct stat *status, void *context);

/* Follows no link and enters no mount. False if some of the tree could not be seen. */
bool tree_walk(int dir, const char *name, tree_visitor *visit, void *context);

uint64_t tree_hash_path(const char *path);

/* Of the path, inode, mode, size and time of modification. A device's number does not last. */
uint64_t tree_hash_file(uint64_t path, const struct stat *status);

/* On failure these two return -1 with errno set. */

/* Copies into the empty file `to`. Holes stay holes, so a vast sparse file costs nothing. */
MUST_CHECK int copy_contents(int dir, const char *name, int to);

/* 1 if the files of that name in the two folders hold the same bytes, 0 if not. */
MUST_CHECK int copy_is_same(int one_dir, int other_dir, const char *name);
