/*
 * Replacing a file in one step: a draft is written beside it, and then takes its name. Nothing that
 * is already in the folder is opened, so a link there leads nowhere. On failure each returns -1
 * with errno set, and the file is as it was.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/util.h"

enum draft_durability {
	DRAFT_CACHED, /* a power cut may leave the file torn */
	DRAFT_SYNCED, /* it leaves the old file or the new one, whole */
};

/* All zeros to begin with. `dir` must stay open for as long as the draft is in scope. */
struct draft {
	int dir, fd;
	char name[PATH_MAX]; /* empty unless the draft exists */
};

/*
 * Returns the descriptor to write to, which stays the draft's. What a killed writer has left under
 * that name is deleted first, so the caller must hold a lock against other writers.
 */
MUST_CHECK int draft_open(struct draft *draft, int dir, const char *name, mode_t mode);

/* Where there is no such lock: the name is `prefix`, a dot and a random number. */
MUST_CHECK int draft_open_random(struct draft *draft, int dir, const char *prefix, mode_t mode);

MUST_CHECK int draft_commit(struct draft *draft, const char *target,
			    enum draft_durability durability);

/* Deletes a draft that was not committed. It keeps errno. */
void draft_discard(struct draft *draft);
#define AUTO_DRAFT __attribute__((cleanup(draft_discard)))

/* All of that for one piece of data, with mode 600, by way of TARGET.new. */
MUST_CHECK int draft_replace(int dir, const char *target, const void *data, size_t size,
			     enum draft_durability durability);
