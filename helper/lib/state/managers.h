/* Who an account's managers are, and their way to its supervisor. */
#pragma once

#include "lib/wire/address.h"
#include "lib/wire/timeline.h"

/*
 * Groups are spelt out, so that leaving one ends the right even for a shell that still has its gid.
 * The managed account, and names that do not resolve, are left out. Returns how many there are, of
 * which the first MANAGERS_MAX are stored; or -1.
 */
MUST_CHECK ssize_t managers_find(struct uids_memo *memo, const struct setting_value *names,
				 uid_t managed, uid_t managers[MANAGERS_MAX], struct error *err);

/*
 * For root: lets the managers of every phase connect, beside the account, and nobody else. The
 * socket becomes root's, or the account could shut them out. `timeline` may be NULL.
 */
MUST_CHECK int managers_open_socket(const struct address *address, const char *state_dir,
				    const struct timeline *timeline, struct error *err);
