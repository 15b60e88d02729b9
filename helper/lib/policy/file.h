/* Opening the policy's files: never blocking, and for a login only those that root controls. */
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
char *file_read(const char *path, bool trusted, size_t *size, struct error *err);

/* The same, with the state in which the file was before it was read. */
char *file_read_stat(const char *path, bool trusted, struct stat *status, struct error *err);

/* True if the two are spelled alike, or lead to one file. */
bool file_is_same(const char *one, const char *other);
