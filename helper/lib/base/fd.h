/* Descriptor chores. On failure each returns -1 with errno set. */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

/* Reads up to size - 1 bytes of a file and ends them with NUL. Returns the length. */
ssize_t fd_read_file(int dir, const char *path, char *out, size_t size);

/* The same file as a stream; NULL on failure. */
FILE *fd_open_stream(int dir, const char *path);

MUST_CHECK int fd_write_all(int fd, const void *data, size_t size);

/* Writes a short text, in one piece, to a file of the kernel's such as one in /proc. */
int fd_write_file(int dir, const char *path, const char *format, ...) PRINTF_LIKE(3, 4);

/* Moves *fd to 3 or above: a host that runs with stdio closed would later overwrite it. */
MUST_CHECK int fd_move_above_stdio(int *fd);

/* Closes every descriptor from 3 up, except those listed. */
MUST_CHECK int fd_close_others(const int *keep, size_t count);

/* Points descriptors 0 to 2 at /dev/null. */
MUST_CHECK int fd_silence_stdio(void);

/* Waits for poll() events until the monotonic deadline; fails with ETIMEDOUT. */
MUST_CHECK int fd_wait(int fd, short events, int64_t deadline);
