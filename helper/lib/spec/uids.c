/* Sets of accounts. Only the reentrant calls: the host holds the static results. */
#include "lib/spec/uids.h"

#include <pwd.h>
#include <search.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/base/text.h"

#define ENTRY_SIZE 8192

int uids_add(struct uids *uids, uid_t uid, struct error *err)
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

	if (getpwnam_r(name, &entry, buffer, sizeof(buffer), &found) == 0 && found)
		return uids_add(uids, found->pw_uid, err);
	error_format(err, 0, "there is no account named \"%.256s\"", name);
	err->errnum = ENOENT;
	return -1;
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
		if (add_account(uids, name, err) < 0 && err->errnum != ENOENT)
			return -1;
	while (local && fgetpwent_r(local, &entry, buffer, sizeof(buffer), &found) == 0)
		if (entry.pw_gid == gid && uids_add(uids, entry.pw_uid, err) < 0)
			return -1;
	return 0;
}

int uids_add_name(struct uids *uids, const char *name, struct error *err)
{
	return name[0] == '@' ? uids_add_group(uids, name + 1, err) : add_account(uids, name, err);
}

struct recalled {
	char *name; /* first, for compare_named() */
	struct uids uids;
};

static void recalled_free(void *item)
{
	struct recalled *entry = item;

	uids_free(&entry->uids);
	free(entry->name);
	free(entry);
}

const struct uids *uids_recall(struct uids_memo *memo, const char *name)
{
	struct recalled **known = tfind(&name, &memo->tree, compare_named);
	struct recalled *entry = known ? *known : calloc(1, sizeof(*entry));
	struct error err;

	if (known || !entry)
		return entry ? &entry->uids : NULL;
	entry->name = strdup(name);
	if (entry->name && (uids_add_name(&entry->uids, name, &err) == 0 || err.errnum != ENOMEM) &&
	    tsearch(entry, &memo->tree, compare_named))
		return &entry->uids;
	recalled_free(entry);
	return NULL;
}

void uids_memo_free(struct uids_memo *memo)
{
	tdestroy(take_ptr(memo->tree), recalled_free);
}
