/* Access control lists. Each `fd` may be O_PATH. On failure these return -1 with errno set. */
#pragma once

#include <sys/acl.h>

#include "lib/base/util.h"

/*
 * Gives `rights` (ACL_READ, ...) to these accounts, those and ACL_WRITE to the owner, and none to
 * anyone else. It writes only if that is a change.
 */
MUST_CHECK int acl_grant(int fd, int rights, const uid_t *uids, size_t count);

/* The accounts that the list names, for the caller to free. Returns how many. */
ssize_t acl_list(int fd, uid_t **uids);

/* Gives `to` the list of `from`, or its plain mode if it has none. */
MUST_CHECK int acl_copy(int from, int to);

/* False if the file has a list in which some entry may write but not read, or in doubt. */
bool acl_writers_may_read(int fd);
