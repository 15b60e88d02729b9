/* Paths and the descriptors that stand for them. On failure each returns -1 with errno set. */
#pragma once

#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "lib/base/text.h"

/* openat2(), always close-on-exec. `resolve` holds RESOLVE_ flags. */
int path_open(int dir, const char *path, int flags, uint64_t resolve);

/* Opens a folder for reading, never through a link, after making it if need be. */
int path_make_dir(int dir, const char *name, mode_t mode);

/* Makes a folder, and with mode 755 those above it, whatever the umask is. */
MUST_CHECK int path_make_dirs(const char *dir, mode_t mode);

/* Lists the folder that dir stands for, which may be an O_PATH descriptor. NULL on failure. */
DIR *path_list(int dir);

/* The next entry other than . and ..; at the end NULL, with errno 0 unless reading failed. */
struct dirent *path_next(DIR *dir);

/* /proc/self/fd/N: names the very file, and holds no character that an option list would mind. */
struct short_text path_of_fd(int fd);

/* Where the file is now, free of links. */
MUST_CHECK int path_canonical(int fd, char out[PATH_MAX]);

/* True if path is `top` or lies beneath it. Both are canonical. */
bool path_within(const char *path, const char *top);

static inline bool path_same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}
