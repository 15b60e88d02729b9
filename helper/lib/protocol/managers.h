/* Who an account's managers are, and their way to its supervisor. */
#pragma once

#include "lib/protocol/address.h"
#include "lib/protocol/timeline.h"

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

/*
 * Adds the accounts that the group lists, and those in /etc/passwd that have it as their first.
 * err->errnum is ENOENT if there is no such group.
 */
MUST_CHECK int uids_add_group(struct uids *uids, const char *group, struct error *err);

/*
 * Groups are spelt out, so that leaving one ends the right even for a shell that still has its gid.
 * The managed account, and names that do not resolve, are left out. Returns how many there are, of
 * which the first MANAGERS_MAX are stored; or -1.
 */
MUST_CHECK ssize_t managers_find(const struct setting_value *names, uid_t managed,
				 uid_t managers[MANAGERS_MAX], struct error *err);

/*
 * For root: lets the managers of every phase connect, beside the account, and nobody else. The
 * socket becomes root's, or the account could shut them out. `timeline` may be NULL.
 */
MUST_CHECK int managers_open_socket(const struct address *address, const char *state_dir,
				    const struct timeline *timeline, struct error *err);
