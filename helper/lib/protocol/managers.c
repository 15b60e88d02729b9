/* Who an account's managers are, and their way to its supervisor. */
#include "lib/protocol/managers.h"

#include <fcntl.h>
#include <linux/posix_acl.h>
#include <pwd.h>

#include "lib/base/acl.h"
#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/protocol/overrides.h"

#define ENTRY_SIZE 8192

static int uids_add(struct uids *uids, uid_t uid, struct error *err)
{
	for (size_t i = 0; i < uids->count; i++)
		if (uids->items[i] == uid)
			return 0;
	if (!ARRAY_GROW(uids->items, uids->count))
		return fail_memory(err);
	uids->items[uids->count++] = uid;
	return 0;
}

static int add_account(struct uids *uids, const char *name, struct error *err)
{
	struct passwd entry, *found = NULL;
	char buffer[ENTRY_SIZE];

	return getpwnam_r(name, &entry, buffer, sizeof(buffer), &found) == 0 && found
		       ? uids_add(uids, found->pw_uid, err)
		       : 0;
}

int uids_add_group(struct uids *uids, const char *group, struct error *err)
{
	AUTO_FCLOSE FILE *local = fopen("/etc/passwd", "re");
	AUTO_FREE char *members = NULL;
	struct passwd entry, *found;
	char buffer[ENTRY_SIZE];
	gid_t gid;

	if (group_with_members(&gid, &members, group, err) < 0)
		return -1;
	for (const char *name = members; *name; name += strlen(name) + 1)
		if (add_account(uids, name, err) < 0)
			return -1;
	while (local && fgetpwent_r(local, &entry, buffer, sizeof(buffer), &found) == 0)
		if (entry.pw_gid == gid && uids_add(uids, entry.pw_uid, err) < 0)
			return -1;
	return 0;
}

ssize_t managers_find(const struct setting_value *names, uid_t managed,
		      uid_t managers[MANAGERS_MAX], struct error *err)
{
	AUTO_UIDS struct uids uids = { 0 };
	ssize_t count = 0;

	for (size_t i = 0; i < names->count; i++) {
		const char *name = names->strings[i];

		if ((name[0] == '@' ? uids_add_group(&uids, name + 1, err)
				    : add_account(&uids, name, err)) < 0 &&
		    err->errnum == ENOMEM)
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
	if (acl_grant(socket, ACL_READ | ACL_WRITE, uids.items, uids.count) < 0 ||
	    fchownat(socket, "", 0, (gid_t)-1, AT_EMPTY_PATH) < 0)
		return fail_errno(err, "cannot give %s an access control list", path);
	/* Only root can make it. Without it, what needs it fails later and says why. */
	(void)!overrides_make_folder(state_dir, &ignored);
	return 0;
}
