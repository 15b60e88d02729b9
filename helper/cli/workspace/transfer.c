/* Copying the entries of a walk into a folder. */
#include "cli/workspace/transfer.h"

#include <fcntl.h>
#include <search.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/state/workspace/layer.h"
#include "lib/state/workspace/tool.h"
#include "lib/state/workspace/tree.h"

/*
 * An entry has this name until it is whole and its owner's, so that a full disk costs no older one.
 * It lies at the top, where the next copy or login finds what a killed one has left.
 */
#define DRAFT LAYER_DRAFT

/* A file with several names is copied once, and then linked. */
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

static int clear_draft(const struct transfer *transfer)
{
	if (unlinkat(transfer->top, DRAFT, 0) == 0 || errno == ENOENT)
		return 0;
	return errno == EISDIR ? unlinkat(transfer->top, DRAFT, AT_REMOVEDIR) : -1;
}

/* `made` is the result of making the draft. */
static int put_in_place(const struct transfer *transfer, int made, int parent, const char *name)
{
	const struct rights *owner = transfer->owner;
	int errnum;

	if (made == 0 &&
	    (!owner ||
	     fchownat(transfer->top, DRAFT, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) == 0) &&
	    transfer_replace(transfer->top, DRAFT, parent, name) == 0)
		return 0;
	errnum = errno;
	(void)clear_draft(transfer);
	errno = errnum;
	return -1;
}

static int make_folder(const struct transfer *transfer, int parent, const char *name, mode_t mode)
{
	AUTO_CLOSE int fd = path_open(parent, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	int made;

	if (fd >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
		return take_fd(&fd);
	if ((errno != ENOENT && unlinkat(parent, name, 0) < 0) || clear_draft(transfer) < 0)
		return -1;
	made = mkdirat(transfer->top, DRAFT, (mode & TRANSFER_SAFE_MODE) | S_IRWXU);
	return put_in_place(transfer, made, parent, name) < 0
		       ? -1
		       : path_open(parent, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

/* The folder that `path` belongs in. */
static int open_parent(const struct transfer *transfer, const char *path)
{
	AUTO_CLOSE int at = dup(transfer->top);

	for (const char *end; at >= 0 && (end = strchr(path, '/')); path = end + 1) {
		AUTO_CLOSE int parent = take_fd(&at);
		char name[NAME_MAX + 1];

		text_format(name, sizeof(name), "%.*s", (int)(end - path), path);
		at = make_folder(transfer, parent, name, TRANSFER_SAFE_MODE);
	}
	return take_fd(&at);
}

static int copy_file(const struct change *change, int top)
{
	const struct timespec times[] = { change->status.st_atim, change->status.st_mtim };
	AUTO_CLOSE int fd =
		openat(top, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		       (change->status.st_mode & TRANSFER_SAFE_MODE) | S_IRUSR | S_IWUSR);

	if (fd < 0 || copy_contents(change->dir, change->name, fd) < 0 || futimens(fd, times) < 0)
		return -1;
	/* A file server may report a full disk only now. */
	return close(take_fd(&fd));
}

static int copy_linked_file(struct transfer *transfer, const struct change *change)
{
	size_t size = strlen(change->path) + 1;
	AUTO_FREE struct copied *file = malloc(sizeof(*file) + size);
	struct copied **first;

	if (!file)
		return -1;
	*file = (struct copied){ change->status.st_dev, change->status.st_ino };
	memcpy(file->path, change->path, size);
	first = tsearch(file, &transfer->linked, compare_copied);
	if (!first)
		return -1;
	if (*first == file)
		file = NULL;
	else if (linkat(transfer->top, (*first)->path, transfer->top, DRAFT, 0) == 0)
		return 0;
	return copy_file(change, transfer->top);
}

static int copy_link(const struct change *change, int top)
{
	char target[PATH_MAX];

	if (path_read_link(change->dir, change->name, target) < 0)
		return -1;
	return symlinkat(target, top, DRAFT);
}

int transfer_replace(int from, const char *name, int to, const char *target)
{
	struct error err;

	if (renameat(from, name, to, target) == 0)
		return 0;
	if (errno != EISDIR && errno != ENOTDIR)
		return -1;
	if (tool_delete(to, target, &err) == 0)
		return renameat(from, name, to, target);
	errno = ENOTEMPTY;
	return -1;
}

static int copy_to_draft(struct transfer *transfer, const struct change *change)
{
	if (clear_draft(transfer) < 0)
		return -1;
	if (S_ISLNK(change->status.st_mode))
		return copy_link(change, transfer->top);
	return change->status.st_nlink > 1 ? copy_linked_file(transfer, change)
					   : copy_file(change, transfer->top);
}

int transfer_entry(const struct change *change, void *context)
{
	struct transfer *transfer = context;
	mode_t mode = change->status.st_mode;
	AUTO_CLOSE int parent = -1, folder = -1;

	if (change->kind == CHANGE_DELETED || !(S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode)))
		return 0;
	parent = open_parent(transfer, change->path);
	if (parent < 0)
		return -1;
	if (S_ISDIR(mode))
		return (folder = make_folder(transfer, parent, change->name, mode)) < 0 ? -1 : 0;
	if (put_in_place(transfer, copy_to_draft(transfer, change), parent, change->name) < 0)
		return -1;
	transfer->count++;
	return 0;
}

void transfer_free(struct transfer *transfer)
{
	tdestroy(take_ptr(transfer->linked), free);
}
