/* The owner and the permissions of what root commits for an account. */
#include <fcntl.h>

#include "cli/workspace/transfer.h"
#include "lib/base/acl.h"
#include "lib/base/path.h"

/* The user can narrow the old mode, and let those run the file who could read it. */
static int replace_file(const struct change *change, struct transfer *transfer, int old,
			const struct stat *was)
{
	mode_t widest = was->st_mode | (was->st_mode & 0444) >> 2;
	mode_t mode = (change->status.st_mode | S_IRUSR | S_IWUSR) & ACCESSPERMS & widest;
	struct change alone = *change;
	AUTO_CLOSE int copy = -1;

	/* Its other names must not get these permissions, nor give it theirs. */
	alone.status.st_nlink = 1;
	if (transfer_entry(&alone, transfer) < 0)
		return -1;
	copy = path_open(transfer->top, change->path, O_PATH, RESOLVE_NO_SYMLINKS);
	/* The copy may have inherited an ACL from the top of the folder. */
	if (copy < 0 || fchownat(copy, "", was->st_uid, was->st_gid, AT_EMPTY_PATH) < 0 ||
	    acl_copy(old, copy) < 0)
		return -1;
	return chmod(path_of_fd(copy).text, mode);
}

int publish_entry(const struct change *change, struct transfer *transfer, int folder)
{
	mode_t mode = change->status.st_mode, everyone = mode & mode >> 3 & S_IRWXO;
	struct change added = *change;
	AUTO_CLOSE int old = -1;
	struct stat was;

	if (change->kind == CHANGE_MODIFIED && S_ISREG(mode)) {
		old = path_open(folder, change->path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
		if (old < 0 || fstat(old, &was) < 0)
			return -1;
		if (S_ISREG(was.st_mode))
			return replace_file(change, transfer, old, &was);
	}
	/* A workspace shows every file in the user's group, so the group bits cannot be trusted. */
	added.status.st_mode = (mode & ~(mode_t)077) | everyone << 3 | everyone;
	return transfer_entry(&added, transfer);
}
