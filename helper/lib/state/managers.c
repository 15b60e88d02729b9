/* Who an account's managers are, and their way to its supervisor. */
#include "lib/state/managers.h"

#include <fcntl.h>

#include "lib/base/acl.h"
#include "lib/base/array.h"
#include "lib/state/holders.h"
#include "lib/state/overrides.h"

ssize_t managers_find(struct uids_memo *memo, const struct setting_value *names, uid_t managed,
		      uid_t managers[MANAGERS_MAX], struct error *err)
{
	AUTO_UIDS struct uids uids = { 0 };
	ssize_t count = 0;

	for (size_t i = 0; i < names->count; i++) {
		const struct uids *named = uids_recall(memo, names->strings[i]);

		if (!named)
			return fail_memory(err);
		for (size_t j = 0; j < named->count; j++)
			if (uids_add(&uids, named->items[j], err) < 0)
				return -1;
	}
	for (size_t i = 0; i < uids.count; i++)
		if (uids.items[i] != managed && count++ < MANAGERS_MAX)
			managers[count - 1] = uids.items[i];
	return count;
}

int managers_open_socket(const struct address *address, const char *state_dir,
			 const struct timeline *timeline, struct error *err)
{
	const char *path = address->socket.sun_path;
	AUTO_CLOSE int socket = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO_UIDS struct uids uids = { 0 };
	struct error ignored;
	struct stat status;

	if (uids_add(&uids, address->uid, err) < 0)
		return -1;
	for (size_t i = 0; timeline && i < timeline->phase_count; i++)
		for (size_t j = 0; j < timeline->phases[i].manager_count; j++)
			if (uids_add(&uids, timeline->phases[i].managers[j], err) < 0)
				return -1;
	if (socket < 0 || fstat(socket, &status) < 0)
		return fail_errno(err, "cannot open %s", path);
	/* The supervisors' account can write in this folder. */
	if (!S_ISSOCK(status.st_mode) || status.st_nlink != 1)
		return fail(err, "%s is not a supervisor's socket", path);
	if (uids.count == 1 && status.st_uid == address->uid)
		return 0;
	for (size_t i = 0; i < uids.count; i++)
		holder_note(uids.items[i], NULL);
	if (acl_grant(socket, ACL_READ | ACL_WRITE, uids.items, uids.count) < 0 ||
	    fchownat(socket, "", 0, (gid_t)-1, AT_EMPTY_PATH) < 0)
		return fail_errno(err, "cannot give %s an access control list", path);
	/* Only root can make it. Without it, what needs it fails later and says why. */
	(void)!overrides_make_folder(state_dir, &ignored);
	return 0;
}
