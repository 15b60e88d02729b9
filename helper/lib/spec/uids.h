/* Sets of accounts, from their names and their groups. */
#pragma once

#include "lib/spec/account.h"

#define MANAGERS_MAX 256

/* Kept by policy/lapse.c. Anyone may read it, so that `explain` answers as a login does. */
#define SEEN_GROUPS_FOLDER DEFAULT_STATE_DIR "/.groups"

struct uids {
	uid_t *items; /* distinct, and the caller's to free */
	size_t count;
};

static inline void uids_free(struct uids *uids)
{
	free(take_ptr(uids->items));
	uids->count = 0;
}

#define AUTO_UIDS __attribute__((cleanup(uids_free)))

/* What each name has stood for, so that a class does not cost one search for each student. */
struct uids_memo {
	void *tree; /* for tsearch() */
};

void uids_memo_free(struct uids_memo *memo);

/* Whom an account or a @group stands for: nobody, if it does not resolve. NULL for no memory. */
const struct uids *uids_recall(struct uids_memo *memo, const char *name);

/*
 * Adds the accounts that the group lists, and those in /etc/passwd that have it as their first.
 * err->errnum is ENOENT if there is no such group.
 */
MUST_CHECK int uids_add_group(struct uids *uids, const char *group, struct error *err);

/* An account or a @group. err->errnum is ENOENT if there is none. */
MUST_CHECK int uids_add_name(struct uids *uids, const char *name, struct error *err);
MUST_CHECK int uids_add(struct uids *uids, uid_t uid, struct error *err);
