/* Copying the entries of a walk into a folder. Both sides may be a user's: no link is followed. */
#pragma once

#include "cli/workspace/changes.h"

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
