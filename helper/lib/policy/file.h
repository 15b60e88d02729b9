/* Opening and stamping the policy's files. It never blocks, and a login trusts only root's. */
#pragma once

#include <sys/stat.h>

#include "lib/base/error.h"

#define POLICY_MAX_FILE_SIZE (4 * MIB)

/*
 * Opens a regular file (S_IFREG) or a folder (S_IFDIR) for reading. If `trusted`, only root may be
 * able to change it, or any folder or link on the way to it; if others can, err->errnum is EPERM.
 */
MUST_CHECK int file_open(const char *path, mode_t type, bool trusted, struct error *err);

/* The whole file, with a NUL after its *size bytes. The caller frees it. */
char *file_read(const char *path, size_t *size, struct error *err);

/* The same, opened as by file_open(), with the state in which it was before it was read. */
char *file_read_stat(const char *path, bool trusted, struct stat *status, struct error *err);

/* True if the two are spelled alike, or lead to one file. */
bool file_is_same(const char *one, const char *other);

/* What tells one state of a file from another, without reading it. All zero: there is no such file.
 */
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

/* A hash of the host's memory, on which percentages rest, and of its name, which picks rules. */
int64_t stamp_host(void);
