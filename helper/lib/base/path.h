/* Paths and the descriptors that stand for them. On failure each returns -1 with errno set. */
#pragma once

#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "lib/base/text.h"

/* openat2(), always close-on-exec. `resolve` holds RESOLVE_ flags. */
int path_open(int dir, const char *path, int flags, uint64_t resolve);

/* An O_PATH descriptor, with no link followed. EAGAIN if a server or an automounter must be asked.
 */
int path_open_cached(int dir, const char *path);

/* As stat(), of a path or with "" of `dir`. The file's server, which may hang, is not asked. */
MUST_CHECK int path_status(int dir, const char *path, struct stat *status);

/* Whether the file may lie on a file server, where root's capabilities count for nothing. */
bool path_is_remote(int fd);

/* With Kerberos, a file server has a second way to refuse. */
static inline bool path_is_refusal(int errnum)
{
	return errnum == EACCES || errnum == EKEYEXPIRED;
}

/* Opens a folder for reading, never through a link, after making it if need be. */
int path_make_dir(int dir, const char *name, mode_t mode);

/* Makes a folder, and with mode 755 those above it, whatever the umask is. */
MUST_CHECK int path_make_dirs(const char *dir, mode_t mode);

/* Lists the folder that dir stands for, which may be an O_PATH descriptor. NULL on failure. */
DIR *path_list(int dir);

/* The next entry other than . and ..; at the end NULL, with errno 0 unless reading failed. */
struct dirent *path_next(DIR *dir);

/* How many such entries the folder has. */
int64_t path_count(int dir);

/* /proc/self/fd/N: names the very file, and holds no character that an option list would mind. */
struct short_text path_of_fd(int fd);

/* Where the file is now, free of links. */
MUST_CHECK int path_canonical(int fd, char out[PATH_MAX]);

/* Reads a link's target. With the name "", `dir` is the link itself. */
MUST_CHECK int path_read_link(int dir, const char *name, char target[PATH_MAX]);

/* Cuts the last name off an absolute path, in place. "/" stays as it is. */
void path_cut_name(char *path);

/* True if path is `top` or lies beneath it. Both are canonical. */
bool path_within(const char *path, const char *top);

static inline bool path_same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/*
 * path_walk.c: going through an absolute path one name at a time, as the kernel would. The walk
 * itself opens nothing. The caller looks at each name, and hands in the target if it is a link.
 */
struct path_walk {
	const char *name;    /* it may be "." or ".." */
	bool last;	     /* no name follows, unless this one is a link */
	char real[PATH_MAX]; /* the name's canonical path */
	bool too_long;	     /* `real` did not fit, and is wrong from there on */
	int links;
	char *ahead, names[PATH_MAX];
};

void path_walk_begin(struct path_walk *walk, const char *path);
/* Moves to the next name. False after the last. */
bool path_walk_next(struct path_walk *walk);
/* Puts a link's target in the place of its name. If that is absolute, the walk is back at /. */
int path_walk_follow(struct path_walk *walk, const char *target);

/* Where an absolute path leads, by any link. What is missing or closed is taken as written. */
void path_resolve(const char *path, char real[PATH_MAX]);
/* The same, but it stops at a link that `follows` refuses: false, with that link in `real`. */
bool path_resolve_while(const char *path, char real[PATH_MAX],
			bool (*follows)(const void *context, const char *link),
			const void *context);
