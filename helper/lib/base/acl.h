/* Opening a file to a list of accounts. */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

/*
 * Gives `rights` (ACL_READ, ...) to these accounts, those and ACL_WRITE to the owner, and none to
 * anyone else. It writes only if that is a change. `fd` may be O_PATH. -1 with errno set.
 */
MUST_CHECK int acl_grant(int fd, int rights, const uid_t *uids, size_t count);

/* The accounts that the list names, for the caller to free. Returns how many, or -1 with errno set.
 */
ssize_t acl_list(int fd, uid_t **uids);
