/* A directory may list neither its accounts nor a group's members, yet knows each one's groups. */
#include "cli/common/members.h"

#include <glob.h>
#include <pwd.h>

#include "cli/common/cli.h"
#include "lib/base/path.h"
#include "lib/policy/nss.h"
#include "lib/spec/account.h"
#include "lib/state/holders.h"

static int add_listed(struct string_set *names, struct error *err)
{
	const struct passwd *entry;
	int result = 0;

	setpwent();
	while (result == 0 && (entry = getpwent()))
		result = string_set_add(names, entry->pw_name, err);
	endpwent();
	return result;
}

static int add_earlier(struct string_set *names, struct error *err)
{
	AUTO_CLOSEDIR DIR *holders = nss_directory().name[0] ? opendir(HOLDERS_FOLDER) : NULL;
	const struct dirent *entry;
	char name[PATH_MAX];

	while (holders && (entry = path_next(holders)))
		if (path_read_link(dirfd(holders), entry->d_name, name) >= 0 &&
		    name[0] != HOLDER_DELETED && string_set_add(names, name, err) < 0)
			return -1;
	return 0;
}

int members_add_all(struct string_set *names, struct error *err)
{
	return add_listed(names, err) < 0 ? -1 : add_earlier(names, err);
}

static bool is_from_directory(const char *group)
{
	struct nss_source source = nss_source_of(group);

	return source.name[0] && !nss_is_local(source.name);
}

bool members_are_unlisted(const char *group)
{
	AUTO_FREE char *members = NULL;
	struct error ignored;
	gid_t gid;

	return group_with_members(&gid, &members, group, &ignored) == 0 && !*members &&
	       is_from_directory(group);
}

bool members_are_ignored(void)
{
	AUTO_FREE char *line = NULL;
	glob_t found = { 0 };
	bool ignored = false;
	size_t size = 0;
	char value[8];

	(void)glob("/etc/sssd/{sssd,conf.d/*}.conf", GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_FCLOSE FILE *file = fopen(found.gl_pathv[i], "re");

		while (file && getline(&line, &size, file) >= 0)
			if (sscanf(line, " ignore_group_members = %7s", value) == 1)
				ignored |= strcasecmp(value, "true") == 0;
	}
	globfree(&found);
	return ignored;
}

static bool is_in_passwd(const char *name)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *entry;

	while (file && (entry = fgetpwent(file)))
		if (strcmp(entry->pw_name, name) == 0)
			return true;
	return false;
}

struct search {
	struct string_set *names, found;
	gid_t gid;
	bool unlisted;	 /* the group lists nobody, so each account is asked for its groups */
	bool enumerated; /* the directory lists its accounts, so nobody can be missed */
	bool surprised;	 /* a member turned up by luck, so there may be more */
};

static int consider(struct search *search, const struct passwd *entry, bool was_listed,
		    struct error *err)
{
	AUTO_ACCOUNT struct account account = { 0 };

	if (string_set_has(&search->found, entry->pw_name) ||
	    (entry->pw_gid != search->gid && !search->unlisted) ||
	    account_by_name(&account, entry->pw_name, err) < 0 ||
	    !account_has_gid(&account, search->gid))
		return 0;
	/* sssd lists whom it has in its cache, long before it has fetched everyone. */
	search->surprised |= !was_listed || account.gid != search->gid;
	search->enumerated |= was_listed && !search->enumerated && !is_in_passwd(account.name);
	return string_set_add(&search->found, account.name, err);
}

static int find(struct search *search, const char *members, struct error *err)
{
	AUTO_STRING_SET struct string_set earlier = { 0 };
	const struct passwd *entry;
	int result = add_earlier(&earlier, err);

	/* Groups go on listing those who have left. */
	for (const char *name = members; *name && result == 0; name += strlen(name) + 1)
		if ((entry = getpwnam(name)))
			result = string_set_add(&search->found, entry->pw_name, err);
	setpwent();
	while (result == 0 && (entry = getpwent()))
		result = consider(search, entry, true, err);
	endpwent();
	for (size_t i = 0; result == 0 && i < earlier.count; i++)
		if ((entry = getpwnam(earlier.items[i])))
			result = consider(search, entry, false, err);
	for (size_t i = 0; result == 0 && i < search->found.count; i++)
		result = string_set_add(search->names, search->found.items[i], err);
	return result;
}

int members_add(struct string_set *names, const char *group, struct error *err)
{
	struct search search = { names, .unlisted = members_are_unlisted(group) };
	AUTO_FREE char *members = NULL;
	int result = group_with_members(&search.gid, &members, group, err);

	if (result == 0)
		result = find(&search, members, err);
	if (result == 0 && (search.surprised || (search.unlisted && !search.enumerated))) {
		error_format(
			err, 0,
			"the directory does not list all members of \"%.256s\" (" MEMBERS_CAUSES
			"), and only %zu could be found on this host; name the accounts instead",
			group, search.found.count);
		result = MEMBERS_HIDDEN;
	}
	string_set_free(&search.found);
	return result;
}
