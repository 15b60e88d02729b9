/* Resolves the groups that rules name, and the gids that wildcards need, each once. */
#include <grp.h>
#include <search.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/policy/nss.h"
#include "lib/policy/rules.h"

bool group_resolves(struct named_group *group)
{
	struct error err;

	if (!group->asked)
		group->found =
			group_with_members(&group->gid, &group->members, group->name, &err) == 0;
	group->asked = true;
	return group->found;
}

/* getgrouplist() silently leaves out a source that fails, so the group's members are read too. */
bool group_includes(struct named_group *group, const struct account *account)
{
	if (!group_resolves(group))
		return false;
	if (account_has_gid(account, group->gid))
		return true;
	for (const char *name = group->members; *name; name += strlen(name) + 1)
		if (strcmp(name, account->name) == 0)
			return true;
	return false;
}

struct gid_name {
	gid_t gid;   /* first, for compare_gids() */
	char name[]; /* empty if it has none */
};

static int compare_gids(const void *one, const void *other)
{
	gid_t a = *(const gid_t *)one, b = *(const gid_t *)other;

	return (a > b) - (a < b);
}

const char *group_name(const struct policy *policy, gid_t gid)
{
	struct nss_answers *names = policy->nss;
	struct gid_name **known = tfind(&gid, &names->tree, compare_gids);
	struct gid_name *entry;
	AUTO_FREE char *name = NULL;

	if (known)
		return (*known)->name[0] ? (*known)->name : NULL;
	if (group_name_of(&name, gid, &names->failure) < 0)
		return NULL;
	entry = calloc(1, sizeof(*entry) + (name ? strlen(name) : 0) + 1);
	if (entry)
		entry->gid = gid;
	if (!entry || !tsearch(entry, &names->tree, compare_gids)) {
		free(entry);
		(void)fail_memory(&names->failure);
		return NULL;
	}
	if (name)
		memcpy(entry->name, name, strlen(name) + 1);
	return name ? entry->name : NULL;
}

const char *group_by_wildcard(const struct policy *policy, const struct rule *rule,
			      const struct account *account, size_t i)
{
	const char *name = rule->prefix_count ? group_name(policy, account->groups[i]) : NULL;

	for (size_t j = 0; name && j < rule->prefix_count; j++)
		if (strncmp(name, rule->prefixes[j], strlen(rule->prefixes[j])) == 0)
			return name;
	return NULL;
}

/* True if NSS asks /etc/group first, and no other source can replace what it finds there. */
static bool local_groups_win(void)
{
	struct nss_line line = nss_line("group");
	char *rest = NULL, *first = strtok_r(line.text, NSS_BLANKS, &rest);
	const char *next = strtok_r(NULL, NSS_BLANKS, &rest);

	/* Merging adds members, but keeps the first gid. */
	return first && strcmp(first, NSS_FILES) == 0 &&
	       (!next || next[0] != '[' || strcasecmp(next, "[SUCCESS=merge]") == 0);
}

/* Whatever this does not get to is left to NSS. */
size_t groups_preload(struct policy *policy)
{
	AUTO_FCLOSE FILE *file = NULL;
	AUTO_FREE char *buffer = NULL;
	struct group entry, *read;
	size_t count = 0;

	if (policy->group_count < MANY_GROUPS || !local_groups_win())
		return 0;
	file = fopen("/etc/group", "re");
	buffer = malloc(NSS_GROUP_SIZE);
	while (file && buffer && fgetgrent_r(file, &entry, buffer, NSS_GROUP_SIZE, &read) == 0) {
		struct named_group **named =
			tfind(&entry.gr_name, &policy->group_tree, compare_named);

		if (named && !(*named)->asked &&
		    ((*named)->members = group_members(entry.gr_mem))) {
			(*named)->asked = (*named)->found = (*named)->local = true;
			count++;
			(*named)->gid = entry.gr_gid;
		}
	}
	return count;
}
