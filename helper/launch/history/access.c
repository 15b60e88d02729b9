/* Who may read an account's records. */
#include "launch/history/access.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "lib/base/acl.h"
#include "lib/base/path.h"
#include "lib/state/holders.h"
#include "lib/state/managers.h"

#define OWNER_ATTRIBUTE "user.sandlock.uid"

static int open_account(int store, const char *name, bool *made)
{
	*made = mkdirat(store, name, 0700) == 0;
	return *made || errno == EEXIST
		       ? path_open(store, name, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS)
		       : -1;
}

uid_t history_owner(int folder)
{
	uid_t owner;

	return fgetxattr(folder, OWNER_ATTRIBUTE, &owner, sizeof(owner)) == sizeof(owner) ? owner
											  : 0;
}

int history_open_account(int store, const char *name, uid_t uid, bool *made)
{
	AUTO_CLOSE int folder = open_account(store, name, made);
	char earlier[NAME_MAX + 1];
	uid_t owner = folder < 0 ? 0 : history_owner(folder);

	if (owner) {
		if (owner == uid || uid == 0)
			return take_fd(&folder);
		text_format(earlier, sizeof(earlier), "%.200s~%u", name, owner);
		fd_close(&folder);
		if (renameat(store, name, store, earlier) == 0)
			folder = open_account(store, name, made);
	}
	/* A file system without such attributes has no ACLs either, and only root can read. */
	if (folder >= 0 && uid != 0)
		(void)fsetxattr(folder, OWNER_ATTRIBUTE, &uid, sizeof(uid), 0);
	return take_fd(&folder);
}

int history_grant(int folder, const struct spec *spec, struct uids_memo *memo)
{
	uid_t readers[MANAGERS_MAX + 1] = { spec ? spec->account.uid : 0 };
	struct error err;
	ssize_t managers = spec ? managers_find(memo, spec_value(spec, SET_MANAGERS), readers[0],
						readers + 1, &err)
				: 0;
	size_t count;

	if (managers < 0) {
		errno = err.errnum;
		return -1;
	}
	count = spec ? 1 + (size_t)MIN(managers, MANAGERS_MAX) : 0;
	for (size_t i = 0; i < count; i++)
		holder_note(readers[i], i == 0 ? spec->account.name : NULL);
	return acl_grant(folder, ACL_READ | ACL_EXECUTE, readers, count);
}
