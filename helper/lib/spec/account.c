/* Accounts and groups, through NSS. Only the reentrant calls: the host holds the static results. */
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/spec/account.h"

/* NSS wants room for a whole entry, and a group's entry lists all its members. */
#define FIRST_BUFFER ((size_t)(16 * KIB))
#define LAST_BUFFER ((size_t)(256 * MIB))
#define MAX_GROUPS (1 << 20)

static bool renew_buffer(char **buffer, size_t size)
{
	free(*buffer);
	*buffer = size <= LAST_BUFFER ? malloc(size) : NULL;
	return *buffer;
}

/* Backends differ in how they say that there is no such entry. */
static bool means_absent(int status)
{
	return status == 0 || status == ENOENT || status == ESRCH;
}

static int fail_absent(struct error *err)
{
	err->errnum = ENOENT;
	return -1;
}

static int find_groups(struct account *account, struct error *err)
{
	for (int room = 64, count = room; room <= MAX_GROUPS; count = room = MAX(count, 2 * room)) {
		free(account->groups);
		account->groups = calloc((size_t)room, sizeof(gid_t));
		if (!account->groups)
			return fail_memory(err);
		if (getgrouplist(account->name, account->gid, account->groups, &count) >= 0) {
			account->group_count = (size_t)count;
			return 0;
		}
	}
	return fail(err, "cannot list the groups of %s", account->name);
}

static int fill_account(struct account *account, const struct passwd *entry, struct error *err)
{
	*account = (struct account){ .name = strdup(entry->pw_name),
				     .home = strdup(entry->pw_dir ? entry->pw_dir : ""),
				     .uid = entry->pw_uid,
				     .gid = entry->pw_gid };
	if ((account->name && account->home ? find_groups(account, err) : fail_memory(err)) == 0)
		return 0;
	account_free(account);
	return -1;
}

/* By uid if name is NULL. */
static int find_account(struct account *account, const char *name, uid_t uid, struct error *err)
{
	AUTO_FREE char *buffer = NULL;
	struct passwd entry, *found = NULL;
	int status = ERANGE;

	for (size_t size = FIRST_BUFFER; status == ERANGE; size *= 8) {
		if (!renew_buffer(&buffer, size))
			return fail_memory(err);
		status = name ? getpwnam_r(name, &entry, buffer, size, &found)
			      : getpwuid_r(uid, &entry, buffer, size, &found);
	}
	if (found)
		return fill_account(account, found, err);
	if (!means_absent(status)) {
		error_format(err, status, "cannot look up the account");
		return -1;
	}
	if (name)
		error_format(err, 0, "there is no account named \"%.256s\"", name);
	else
		error_format(err, 0, "there is no account with uid %u", uid);
	return fail_absent(err);
}

int account_by_name(struct account *account, const char *name, struct error *err)
{
	return find_account(account, name, 0, err);
}

int account_by_uid(struct account *account, uid_t uid, struct error *err)
{
	return find_account(account, NULL, uid, err);
}

char *group_members(char *const *names)
{
	size_t size = 1;
	char *list, *end;

	for (size_t i = 0; names && names[i]; i++)
		size += strlen(names[i]) + 1;
	end = list = calloc(1, size);
	for (size_t i = 0; list && names && names[i]; i++)
		if (names[i][0])
			end = stpcpy(end, names[i]) + 1;
	return list;
}

/* By gid if name is NULL. Returns NSS's status; *found points into *buffer, or is NULL. */
static int find_group(struct group *entry, struct group **found, char **buffer, const char *name,
		      gid_t gid)
{
	int status = ERANGE;

	*found = NULL;
	for (size_t size = FIRST_BUFFER; status == ERANGE; size *= 8) {
		if (!renew_buffer(buffer, size))
			return ENOMEM;
		status = name ? getgrnam_r(name, entry, *buffer, size, found)
			      : getgrgid_r(gid, entry, *buffer, size, found);
	}
	return status;
}

int group_with_members(gid_t *gid, char **members, const char *name, struct error *err)
{
	AUTO_FREE char *buffer = NULL;
	struct group entry, *found;
	int status = find_group(&entry, &found, &buffer, name, 0);

	if (found) {
		*gid = found->gr_gid;
		return !members || (*members = group_members(found->gr_mem)) ? 0 : fail_memory(err);
	}
	error_format(err, means_absent(status) ? 0 : status, "group \"%.256s\" does not resolve",
		     name);
	return means_absent(status) ? fail_absent(err) : -1;
}

int group_name_of(char **name, gid_t gid, struct error *err)
{
	AUTO_FREE char *buffer = NULL;
	struct group entry, *found;
	int status = find_group(&entry, &found, &buffer, NULL, gid);

	*name = found ? strdup(found->gr_name) : NULL;
	if (found)
		return *name ? 0 : fail_memory(err);
	errno = status;
	return means_absent(status) ? 0 : fail_errno(err, "cannot look up the group %u", gid);
}

int group_by_name(gid_t *gid, const char *name, struct error *err)
{
	return group_with_members(gid, NULL, name, err);
}

bool account_has_gid(const struct account *account, gid_t gid)
{
	for (size_t i = 0; i < account->group_count; i++)
		if (account->groups[i] == gid)
			return true;
	return account->gid == gid;
}

int account_in_group(const struct account *account, const char *group, struct error *err)
{
	gid_t gid = 0;

	return group_by_name(&gid, group, err) < 0 ? -1 : account_has_gid(account, gid);
}

void account_free(struct account *account)
{
	free(take_ptr(account->name));
	free(take_ptr(account->home));
	free(take_ptr(account->groups));
	account->group_count = 0;
}
