/* Borrowing an account's rights over files, as root, without becoming that account. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/util.h"

struct rights {
	uid_t uid;
	gid_t gid;
	const gid_t *groups;
	size_t group_count;
};

/*
 * Only the file-system ids and the groups change, so the account cannot signal the caller, and
 * CAP_SYS_ADMIN stays. Both do nothing unless the caller is root and the account is not.
 * The caller's own supplementary groups do not come back. -1 with errno set on failure.
 */
MUST_CHECK int rights_borrow(const struct rights *rights);
MUST_CHECK int rights_return(const struct rights *rights);

/*
 * The account's ids with root's capabilities. A local file system then allows what it allows root,
 * and a file server, which may take root for nobody, what it allows the account. New files are the
 * account's. Return these rights before borrowing others.
 */
MUST_CHECK int rights_add(const struct rights *rights);

/* rights_return(), and then `result` with its errno. It aborts if root's rights cannot be had. */
int rights_end(const struct rights *rights, int result);

/* path_open() and realpath() for root, also through folders that a server opens to the account. */
int rights_open(const struct rights *rights, int dir, const char *path, int flags,
		uint64_t resolve);
MUST_CHECK int rights_resolve(const struct rights *rights, const char *path, char real[PATH_MAX]);

/* The file-system ids alone, for a caller that is not root but has CAP_SETUID and CAP_SETGID. */
MUST_CHECK int rights_set_file_ids(uid_t uid, gid_t gid);

/*
 * Lets borrowed rights pass the mode of `dir` if the account owns it, since it could change that
 * mode. Use one name in that folder, then lock again. A file server may still refuse.
 */
MUST_CHECK int rights_unlock(const struct rights *rights, int dir);
MUST_CHECK int rights_lock(const struct rights *rights);

bool rights_own(const struct rights *rights, int fd);

/* Whether the present rights allow `mode` (R_OK, ...) on a name, or with "" on dir itself. */
bool rights_allow(int dir, const char *name, int mode);

/*
 * Whether the account may write the folder, or owns it and so could change its mode. It asks as the
 * account, whether or not those rights are borrowed now. In doubt, the answer is yes.
 */
bool rights_could_write(const struct rights *rights, int dir);
