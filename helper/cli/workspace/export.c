/* Copies a workspace out. What it copies, and what an earlier export left, are both the user's. */
#include <fcntl.h>
#include <search.h>
#include <string.h>

#include "cli/workspace/changes.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/workspace/copy.h"
#include "lib/workspace/record.h"

/* The copies are the exporter's, so nothing in them may be setuid or writable by others. */
#define SAFE_MODE 0755

struct exporter {
	int top;
	int64_t count;
	void *linked; /* a tree of struct copied */
};

/* Without these, one file with a thousand names would be copied a thousand times. */
struct copied {
	dev_t device;
	ino_t inode;
	char path[];
};

static int compare_copied(const void *one, const void *other)
{
	const struct copied *a = one, *b = other;

	if (a->device != b->device)
		return a->device < b->device ? -1 : 1;
	return (a->inode > b->inode) - (a->inode < b->inode);
}

static int make_folder(int parent, const char *name)
{
	int fd = path_make_dir(parent, name, SAFE_MODE);

	if (fd < 0 && (errno == ENOTDIR || errno == ELOOP) && unlinkat(parent, name, 0) == 0)
		fd = path_make_dir(parent, name, SAFE_MODE);
	return fd;
}

/* The folder that `path` belongs in. */
static int open_parent(int top, const char *path)
{
	AUTO_CLOSE int at = dup(top);

	for (const char *end; at >= 0 && (end = strchr(path, '/')); path = end + 1) {
		AUTO_CLOSE int parent = take_fd(&at);
		char name[NAME_MAX + 1];

		text_format(name, sizeof(name), "%.*s", (int)(end - path), path);
		at = make_folder(parent, name);
	}
	return take_fd(&at);
}

static int copy_file(const struct change *change, int parent)
{
	const struct timespec times[] = { change->status.st_atim, change->status.st_mtim };
	AUTO_CLOSE int fd = openat(parent, change->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   (change->status.st_mode & SAFE_MODE) | S_IRUSR | S_IWUSR);

	if (fd < 0 || copy_contents(change->dir, change->name, fd) < 0 || futimens(fd, times) < 0)
		return -1;
	/* A file server may report a full disk only now. */
	return close(take_fd(&fd));
}

static int copy_linked_file(struct exporter *exporter, const struct change *change, int parent)
{
	size_t size = strlen(change->path) + 1;
	AUTO_FREE struct copied *file = malloc(sizeof(*file) + size);
	struct copied **first;

	if (!file)
		return -1;
	*file = (struct copied){ change->status.st_dev, change->status.st_ino };
	memcpy(file->path, change->path, size);
	first = tsearch(file, &exporter->linked, compare_copied);
	if (!first)
		return -1;
	if (*first == file)
		file = NULL;
	else if (linkat(exporter->top, (*first)->path, parent, change->name, 0) == 0)
		return 0;
	return copy_file(change, parent);
}

static int copy_link(const struct change *change, int parent)
{
	char target[PATH_MAX] = "";

	if (readlinkat(change->dir, change->name, target, sizeof(target) - 1) < 0)
		return -1;
	return symlinkat(target, parent, change->name);
}

static int copy_change(const struct change *change, void *context)
{
	struct exporter *exporter = context;
	mode_t mode = change->status.st_mode;
	AUTO_CLOSE int parent = -1, folder = -1;

	/* Pipes and sockets hold no work. */
	if (change->kind == CHANGE_DELETED || !(S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode)))
		return 0;
	parent = open_parent(exporter->top, change->path);
	if (parent < 0)
		return -1;
	if (S_ISDIR(mode))
		return (folder = make_folder(parent, change->name)) < 0 ? -1 : 0;
	if (unlinkat(parent, change->name, 0) < 0 && errno != ENOENT)
		return -1;
	exporter->count++;
	if (S_ISLNK(mode))
		return copy_link(change, parent);
	return change->status.st_nlink > 1 ? copy_linked_file(exporter, change, parent)
					   : copy_file(change, parent);
}

static int mark_exported(struct workspace *ws, int64_t began, struct error *err)
{
	int stored = record_read(ws, err);
	AUTO_CLOSE int folder = -1;

	if (stored <= 0)
		return stored;
	folder = record_lock(ws, err);
	ws->exported = began;
	return folder < 0 ? -1 : record_write(ws, folder, err);
}

int64_t changes_export(struct workspace *ws, const struct rights *user, bool whole, int to,
		       int64_t began, struct error *err)
{
	struct exporter exporter = { .top = to };
	struct changes changes = { user, whole, copy_change, &exporter, 0 };
	int status = changes_walk(ws, &changes, err);

	tdestroy(exporter.linked, free);
	if (status < 0)
		return -1;
	if (changes.problems)
		return fail(err, "the export for %s is incomplete", ws->account);
	/* The mark lets `remove` delete the original. */
	if (syncfs(to) < 0)
		return fail_errno(err, "cannot save the export for %s", ws->account);
	return mark_exported(ws, began, err) < 0 ? -1 : exporter.count;
}

int64_t changes_now(void)
{
	int64_t now = clock_read(CLOCK_REALTIME);

	/* Files are stamped by a clock that lags by up to a tick. */
	while (clock_read(CLOCK_REALTIME_COARSE) <= now && clock_read(CLOCK_REALTIME) >= now)
		usleep(1000);
	return now;
}
