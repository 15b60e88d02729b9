/* Opening and stamping the policy's files. It never blocks, and a login trusts only root's. */
#include "lib/policy/file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/policy/records.h"

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

/* Several ticks of the kernel's coarse clock; and more than FAT's step, the longest. */
#define FINE_STEP (50 * MSEC)
#define COARSE_STEP (3 * SECOND)

/* On the way, a sticky folder will do: what is opened in it has to be root's in its turn. */
static int check_trust(const struct stat *status, const char *name, bool on_the_way,
		       struct error *err)
{
	bool shared = S_ISLNK(status->st_mode) ||
		      (on_the_way && S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX));

	if (status->st_uid != 0)
		error_format(err, 0,
			     "not trusted: %s is owned by uid %u, not root; run: chown -h root %s",
			     name, status->st_uid, name);
	else if ((status->st_mode & (S_IWGRP | S_IWOTH)) && !shared)
		error_format(err, 0,
			     "not trusted: %s is writable by others than root; run: chmod go-w %s",
			     name, name);
	else
		return 0;
	err->errnum = EPERM;
	return -1;
}

static int check_type(const struct stat *status, mode_t type, struct error *err)
{
	if ((status->st_mode & S_IFMT) == type)
		return 0;
	if (type == S_IFDIR)
		return fail(err, "it is not a folder");
	return fail(err, "it is %s, not a regular file",
		    S_ISDIR(status->st_mode)	? "a folder"
		    : S_ISFIFO(status->st_mode) ? "a pipe"
						: "a device or a socket");
}

static int open_top(struct error *err)
{
	AUTO_CLOSE int top = open("/", O_PATH | O_CLOEXEC);
	struct stat status;

	if (top < 0 || fstat(top, &status) < 0)
		return fail_errno(err, "cannot open /");
	return check_trust(&status, "/", true, err) < 0 ? -1 : take_fd(&top);
}

/* Judges the walk's name as it was opened. Returns where the walk goes on, or the file itself. */
static int step(struct path_walk *walk, int folder, mode_t type, struct error *err)
{
	AUTO_CLOSE int fd = openat(folder, walk->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	char target[PATH_MAX];
	struct stat status;
	int next;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(err, "cannot open it");
	if ((walk->last && !S_ISLNK(status.st_mode) && check_type(&status, type, err) < 0) ||
	    check_trust(&status, walk->real, !walk->last, err) < 0)
		return -1;
	if (!S_ISLNK(status.st_mode))
		next = walk->last ? openat(folder, walk->name, READ_FLAGS | O_NOFOLLOW)
				  : take_fd(&fd);
	else if (path_read_link(fd, "", target) < 0 || path_walk_follow(walk, target) < 0)
		next = -1;
	else if (target[0] == '/')
		return open_top(err);
	else
		next = fcntl(folder, F_DUPFD_CLOEXEC, 0);
	return next < 0 ? fail_errno(err, "cannot open it") : next;
}

static int open_trusted(const char *path, mode_t type, struct error *err)
{
	char whole[PATH_MAX] = "";
	struct path_walk walk;
	int at;

	if (path[0] != '/' && !getcwd(whole, sizeof(whole)))
		return fail_errno(err, "cannot find the working directory");
	if (!text_append(whole, sizeof(whole), "/%s", path))
		return fail(err, "the path is too long");
	at = open_top(err);
	for (path_walk_begin(&walk, whole); at >= 0 && path_walk_next(&walk);) {
		AUTO_CLOSE int folder = at;

		at = step(&walk, folder, type, err);
	}
	return at;
}

static int open_plain(const char *path, mode_t type, struct error *err)
{
	struct stat status;
	int fd;

	/* Merely opening a device can have effects. */
	if (stat(path, &status) == 0 && check_type(&status, type, err) < 0)
		return -1;
	fd = open(path, READ_FLAGS);
	return fd < 0 ? fail_errno(err, "cannot open it") : fd;
}

int file_open(const char *path, mode_t type, bool trusted, struct error *err)
{
	AUTO_CLOSE int fd = (trusted ? open_trusted : open_plain)(path, type, err);
	struct stat status;

	if (fd < 0)
		return -1;
	if (fstat(fd, &status) < 0)
		return fail_errno(err, "cannot examine it");
	if (check_type(&status, type, err) < 0 ||
	    (trusted && check_trust(&status, path, false, err) < 0))
		return -1;
	return take_fd(&fd);
}

static int read_all(int fd, char **text, struct stat *status, struct error *err)
{
	ssize_t got = 1;
	size_t size;

	if (fstat(fd, status) < 0)
		return fail_errno(err, "cannot examine it");
	if (status->st_size > POLICY_MAX_FILE_SIZE)
		return fail(err, "it is too large: the limit is 4 MiB for one file");
	/* The byte to spare shows whether the file has grown. */
	*text = malloc((size_t)status->st_size + 1);
	if (!*text)
		return fail_memory(err);
	for (size = 0; got > 0 && size <= (size_t)status->st_size; size += (size_t)got) {
		got = TEMP_FAILURE_RETRY(
			read(fd, *text + size, (size_t)status->st_size + 1 - size));
		if (got < 0)
			return fail_errno(err, "cannot read it");
	}
	if (size != (size_t)status->st_size)
		return fail(err, "it changed while it was being read");
	(*text)[size] = '\0';
	return 0;
}

char *file_read_stat(const char *path, bool trusted, struct stat *status, struct error *err)
{
	AUTO_CLOSE int fd = file_open(path, S_IFREG, trusted, err);
	AUTO_FREE char *text = NULL;

	return fd < 0 || read_all(fd, &text, status, err) < 0 ? NULL : take_ptr(text);
}

char *file_read(const char *path, size_t *size, struct error *err)
{
	struct stat status = { 0 };
	char *text = file_read_stat(path, false, &status, err);

	*size = (size_t)status.st_size;
	return text;
}

bool file_is_same(const char *one, const char *other)
{
	struct stat a, b;

	return strcmp(one, other) == 0 ||
	       (stat(one, &a) == 0 && stat(other, &b) == 0 && path_same_file(&a, &b));
}

static int64_t nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec);
}

struct stamp stamp_of(const struct stat *status)
{
	return (struct stamp){ (int64_t)status->st_dev, (int64_t)status->st_ino, status->st_size,
			       nanoseconds(status->st_mtim), nanoseconds(status->st_ctim) };
}

bool stamp_take(struct stamp *stamp, const char *path, mode_t type)
{
	struct error err;
	AUTO_CLOSE int fd = type ? file_open(path, type, true, &err) : -1;
	struct stat status;

	*stamp = (struct stamp){ 0 };
	if (type && fd < 0)
		return err.errnum == ENOENT;
	if ((type ? fstat(fd, &status) : stat(path, &status)) < 0)
		return errno == ENOENT;
	*stamp = stamp_of(&status);
	return true;
}

bool stamp_is_settled(const struct stamp *stamp, int64_t taken)
{
	int64_t step = stamp->changed % SECOND ? FINE_STEP : COARSE_STEP;

	/* One that is far ahead is from before the clock was set back. */
	return stamp->changed < taken - step || stamp->changed > taken + 3600 * SECOND;
}

int64_t stamp_host(void)
{
	struct sysinfo host;
	struct utsname names;

	if (sysinfo(&host) < 0 || uname(&names) < 0)
		return -1;
	return (int64_t)records_hash((uint64_t)host.totalram * host.mem_unit, names.nodename,
				     sizeof(names.nodename));
}
