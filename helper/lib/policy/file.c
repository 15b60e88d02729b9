/* Opening the policy's files: never blocking, and for a login only those that root controls. */
#include "lib/policy/file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/array.h"
#include "lib/base/path.h"

#define MAX_LINKS 40
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

/* A path being followed one name at a time, so that each step is judged as it was opened. */
struct walk {
	int folder;
	char passed[PATH_MAX]; /* for messages */
	char ahead[PATH_MAX];
	int links;
};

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

/* Puts `path` before what is still ahead. */
static int walk_turn(struct walk *walk, const char *path, struct error *err)
{
	char ahead[PATH_MAX];
	struct stat status;

	errno = ENAMETOOLONG;
	if (!text_format(ahead, sizeof(ahead), "%s/%s", path, walk->ahead))
		return fail_errno(err, "cannot open it");
	memcpy(walk->ahead, ahead, sizeof(ahead));
	if (path[0] != '/')
		return 0;
	fd_close(&walk->folder);
	walk->passed[0] = '\0';
	walk->folder = open("/", O_PATH | O_CLOEXEC);
	if (walk->folder < 0 || fstat(walk->folder, &status) < 0)
		return fail_errno(err, "cannot open /");
	return check_trust(&status, "/", true, err);
}

static int walk_follow(struct walk *walk, int link, struct error *err)
{
	char target[PATH_MAX];
	ssize_t length;

	errno = ELOOP;
	length = ++walk->links > MAX_LINKS ? -1 : readlinkat(link, "", target, sizeof(target) - 1);
	if (length < 0)
		return fail_errno(err, "cannot open it");
	target[length] = '\0';
	return walk_turn(walk, target, err);
}

/* Takes the next name off what is ahead. Returns true if it was the last. */
static bool walk_next(struct walk *walk, char name[PATH_MAX])
{
	const char *start = walk->ahead + strspn(walk->ahead, "/");
	size_t length = strcspn(start, "/");
	const char *rest = start + length + strspn(start + length, "/");

	text_format(name, PATH_MAX, "%.*s", (int)MAX(length, 1), length ? start : ".");
	memmove(walk->ahead, rest, strlen(rest) + 1);
	return !walk->ahead[0];
}

/* Returns 1 with *opened set at the end of the path, and 0 before it. */
static int walk_step(struct walk *walk, mode_t type, int *opened, struct error *err)
{
	char name[PATH_MAX], shown[PATH_MAX];
	bool last = walk_next(walk, name);
	AUTO_CLOSE int fd = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(err, "cannot open it");
	text_format(shown, sizeof(shown), "%s/%s", walk->passed, name);
	if (last && !S_ISLNK(status.st_mode) && check_type(&status, type, err) < 0)
		return -1;
	if (check_trust(&status, shown, !last, err) < 0)
		return -1;
	if (S_ISLNK(status.st_mode))
		return walk_follow(walk, fd, err);
	if (last) {
		*opened = openat(walk->folder, name, READ_FLAGS | O_NOFOLLOW);
		return *opened < 0 ? fail_errno(err, "cannot open it") : 1;
	}
	fd_close(&walk->folder);
	walk->folder = take_fd(&fd);
	memcpy(walk->passed, shown, sizeof(shown));
	return 0;
}

static int open_trusted(const char *path, mode_t type, struct error *err)
{
	struct walk walk = { .folder = -1 };
	char start[PATH_MAX] = "/";
	int opened = -1, result;

	if (path[0] != '/' && !getcwd(start, sizeof(start)))
		return fail_errno(err, "cannot find the working directory");
	if (!text_format(walk.ahead, sizeof(walk.ahead), "%s", path))
		return fail(err, "the path is too long");
	result = walk_turn(&walk, start, err);
	while (result == 0)
		result = walk_step(&walk, type, &opened, err);
	fd_close(&walk.folder);
	return opened;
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

char *file_read(const char *path, bool trusted, size_t *size, struct error *err)
{
	struct stat status = { 0 };
	char *text = file_read_stat(path, trusted, &status, err);

	*size = (size_t)status.st_size;
	return text;
}

bool file_is_same(const char *one, const char *other)
{
	struct stat a, b;

	return strcmp(one, other) == 0 ||
	       (stat(one, &a) == 0 && stat(other, &b) == 0 && path_same_file(&a, &b));
}
