/* Going through a tree of files, to learn which they are and not what they hold. */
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
