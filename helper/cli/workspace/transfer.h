/* Copying the entries of a walk into a folder. Both sides may be a user's: no link is followed. */
#pragma once

#include "cli/workspace/changes.h"
#include "lib/base/error.h"

#define TRANSFER_SAFE_MODE 0755

struct transfer {
	int top;
	const struct rights *owner; /* of the copies; NULL for the caller */
	int64_t count;		    /* of the files and links copied */
	void *linked;
};

/*
 * Puts the entry at its path beneath `top`, in the place of whatever is there. Nothing becomes
 * setuid or writable by others. Deletions, pipes and sockets are passed over. -1 with errno set.
 */
MUST_CHECK int transfer_entry(const struct change *change, void *transfer);

void transfer_free(struct transfer *transfer);
#define AUTO_TRANSFER __attribute__((cleanup(transfer_free)))

/* Renames, whatever the kinds of the two are. -1 with errno set. */
MUST_CHECK int transfer_replace(int from, const char *name, int to, const char *target);

/*
 * As transfer_entry(), for a copy that root is to commit to `folder`. It will be open to nobody
 * whom the user, or the file that it replaces, kept out. -1 with errno set.
 */
MUST_CHECK int publish_entry(const struct change *change, struct transfer *transfer, int folder);

/* Opens a folder that the caller names, and that root may be about to write in. It is made if need
 * be, for the caller alone, and then *made is set unless that is NULL. */
int own_folder_open(const char *path, bool *made, struct error *err);
