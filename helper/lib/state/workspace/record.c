/* A workspace's folder and the record in it. */
#include "lib/state/workspace/record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "lib/base/clock.h"
#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

/* Raise it whenever an older release could misread what a newer one stores. */
#define FORMAT 1
#define RECORD_SIZE (PATH_MAX + 1024)
#define LOCK_TIMEOUT (3 * SECOND)
/* A supervisor outlives its run by a moment. */
#define HOLD_TIMEOUT (300 * MSEC)

/* Takes "key=value\n" off the front. The last value may hold newlines, as a path may. */
static bool take_text(char **text, const char *key, char *out, size_t size, bool last)
{
	size_t length = strlen(key);
	char *end = last ? strrchr(*text, '\n') : strchr(*text, '\n');

	if (!end || strncmp(*text, key, length) != 0 || (*text)[length] != '=')
		return false;
	*end = '\0';
	if (!text_format(out, size, "%s", *text + length + 1))
		return false;
	*text = end + 1;
	return true;
}

static bool take_number(char **text, const char *key, int64_t *number)
{
	char digits[24], *end;

	if (!take_text(text, key, digits, sizeof(digits), false))
		return false;
	*number = strtoll(digits, &end, 10);
	return end > digits && !*end && *number >= 0;
}

int record_read(struct workspace *ws, struct error *err)
{
	char path[PATH_MAX + 16], buffer[RECORD_SIZE], *text = buffer;
	int64_t format = 0, uid;

	text_format(path, sizeof(path), "%s/record", ws->path);
	if (fd_read_file(AT_FDCWD, path, buffer, sizeof(buffer)) < 0)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", path);
	if (take_number(&text, "format", &format) && format != FORMAT)
		return fail(err,
			    "the workspace in %s has format %" PRId64 ", and this sandlock knows "
			    "only %d; install the release that made it",
			    ws->path, format, FORMAT);
	if (!format || !take_number(&text, "uid", &uid) ||
	    !take_number(&text, "max_disk", &ws->max_disk) ||
	    !take_number(&text, "free_blocks", &ws->free_blocks) ||
	    !take_number(&text, "exported", &ws->exported) ||
	    !take_text(&text, "account", ws->account, sizeof(ws->account), false) ||
	    !take_text(&text, "run", ws->run, sizeof(ws->run), false) ||
	    !take_text(&text, "workdir", ws->workdir, sizeof(ws->workdir), true))
		return fail(err, "%s is damaged", path);
	ws->uid = (uid_t)uid;
	return 1;
}

static int write_file(int folder, const char *name, int flags, const char *text)
{
	AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CLOEXEC | flags, 0600);

	if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0 ||
	    ftruncate(fd, (off_t)strlen(text)) < 0)
		return -1;
	return fsync(fd);
}

int record_write(const struct workspace *ws, int folder, struct error *err)
{
	char text[RECORD_SIZE];
	int errnum;

	text_format(text, sizeof(text),
		    "format=%d\nuid=%u\nmax_disk=%" PRId64 "\nfree_blocks=%" PRId64
		    "\nexported=%" PRId64 "\naccount=%s\nrun=%s\nworkdir=%s\n",
		    FORMAT, ws->uid, ws->max_disk, ws->free_blocks, ws->exported, ws->account,
		    ws->run, ws->workdir);
	if (draft_replace(folder, "record", text, strlen(text), DRAFT_SYNCED) == 0)
		return 0;
	/* A full disk is just when work must be exported and removed. The record has its block. */
	errnum = errno;
	if ((errnum == ENOSPC || errnum == EDQUOT) && write_file(folder, "record", 0, text) == 0)
		return 0;
	errno = errnum;
	return fail_errno(err, "cannot write %s/record", ws->path);
}

int record_mark(const struct workspace *ws, int folder, const char *mark, struct error *err)
{
	if (write_file(folder, mark, O_CREAT, "") < 0 || fsync(folder) < 0)
		return fail_errno(err, "cannot write %s/%s", ws->path, mark);
	return 0;
}

bool record_has_mark(const struct workspace *ws, const char *mark)
{
	char path[PATH_MAX + 16];

	text_format(path, sizeof(path), "%s/%s", ws->path, mark);
	return access(path, F_OK) == 0;
}

int record_check_not_committing(const struct workspace *ws, struct error *err)
{
	if (!record_has_mark(ws, MARK_COMMITTING))
		return 0;
	return fail(err,
		    "a commit of the workspace for %s was cut short; finish it with "
		    "`sandlock workspace --commit`",
		    ws->workdir);
}

static int lock_within(int fd, int64_t timeout)
{
	int64_t deadline = clock_now() + timeout;

	while (flock(fd, LOCK_EX | LOCK_NB) < 0)
		if (errno != EWOULDBLOCK || !clock_retry(5 * MSEC, deadline))
			return -1;
	return 0;
}

static int lock_folder(const char *path, struct error *err)
{
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0)
		return fail_errno(err, "cannot open %s", path);
	if (lock_within(folder, LOCK_TIMEOUT) == 0)
		return take_fd(&folder);
	if (errno == EWOULDBLOCK)
		return fail(err, "the workspace in %s is being resized; try again", path);
	return fail_errno(err, "cannot lock %s", path);
}

int workspace_hold(const struct workspace *ws, bool *taken, struct error *err)
{
	AUTO_CLOSE int folder = open(ws->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_CLOSE int runs =
		folder < 0
			? -1
			: openat(folder, "runs", O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	*taken = runs >= 0 && lock_within(runs, HOLD_TIMEOUT) < 0 && errno == EWOULDBLOCK;
	if (runs < 0 || flock(runs, LOCK_SH) < 0)
		return fail_errno(err, "cannot lock %s/runs", ws->path);
	return take_fd(&runs);
}

int record_lock(struct workspace *ws, struct error *err)
{
	AUTO_CLOSE int folder = lock_folder(ws->path, err);

	return folder < 0 || record_read(ws, err) < 0 ? -1 : take_fd(&folder);
}

/* The last three folders have mode 700: accounts own files inside, and must not reach them. */
static int make_folders(const char *path, struct error *err)
{
	char above[PATH_MAX];
	struct stat status;
	int left = 0;

	for (const char *c = path + 1; *c; c++)
		left += *c == '/';
	for (const char *end = path; left >= 0; left--) {
		end = strchrnul(end + 1, '/');
		text_format(above, sizeof(above), "%.*s", (int)(end - path), path);
		if (mkdir(above, left < 3 || geteuid() != 0 ? 0700 : 0755) < 0 && errno != EEXIST)
			return fail_errno(err, "cannot make %s", above);
		if (left == 2 && (lstat(above, &status) < 0 || status.st_uid != geteuid() ||
				  status.st_mode & 077))
			return fail(err, "%s must be a folder of mode 700 that belongs to uid %u",
				    above, geteuid());
	}
	return 0;
}

int record_check_owner(const struct workspace *ws, uid_t uid, struct error *err)
{
	if (ws->uid != uid)
		return fail(err,
			    "the workspace in %s was made for an earlier %s, with uid %u; export "
			    "it if need be, and delete it with `sandlock remove`",
			    ws->path, ws->account, ws->uid);
	return 0;
}

int record_create(struct workspace *ws, uid_t uid, struct error *err)
{
	AUTO_CLOSE int folder = make_folders(ws->path, err) < 0 ? -1 : lock_folder(ws->path, err);
	int found = folder < 0 ? -1 : record_read(ws, err);

	if (found < 0 || (found && record_check_owner(ws, uid, err) < 0))
		return -1;
	ws->uid = uid;
	return found || record_write(ws, folder, err) == 0 ? take_fd(&folder) : -1;
}
