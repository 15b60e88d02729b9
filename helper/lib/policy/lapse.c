/* Remembering the groups that rules name, and telling whether one has left the directory. */
#include "lib/policy/lapse.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <search.h>

#include "lib/base/array.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/policy/nss.h"
#include "lib/policy/records.h"

#define SSSD_CACHES "/var/lib/sss/db/cache_*.ldb"
/* sssd's library answers from shared memory for five minutes after sssd has died. */
#define SSSD_SHORTCUT "SSS_NSS_USE_MEMCACHE"

enum state {
	SEEN,
	SEEN_WITH_MEMBER, /* the witness was looked for among a member's groups */
	SEEN_GONE,
};

/* The target of a link, which is named by a hash of the group's name. */
struct sighting {
	gid_t gid;
	gid_t witness; /* another group of that source. Of the local ones it is root's */
	enum state state;
	uint64_t cache;
	struct nss_source source;
};

static struct short_text file_of(const char *group)
{
	struct short_text name;

	text_format(name.text, sizeof(name.text), "%016" PRIx64,
		    records_hash(0, group, strlen(group)));
	return name;
}

static bool read_sighting(int folder, const char *file, struct sighting *seen)
{
	char text[PATH_MAX], *rest = text;

	if (path_read_link(folder, file, text) < 0)
		return false;
	seen->gid = (gid_t)strtoul(rest, &rest, 10);
	seen->witness = (gid_t)strtoul(rest, &rest, 10);
	seen->state = (enum state)strtoul(rest, &rest, 10);
	seen->cache = strtoull(rest, &rest, 16);
	return *rest == ' ' && text_format(seen->source.name, sizeof(seen->source), "%s", rest + 1);
}

static void write_sighting(int folder, const char *group, const struct sighting *seen)
{
	char text[128], draft[32];

	text_format(text, sizeof(text), "%u %u %u %" PRIx64 " %s", seen->gid, seen->witness,
		    seen->state, seen->cache, seen->source.name);
	text_format(draft, sizeof(draft), ".%d", getpid());
	(void)unlinkat(folder, draft, 0);
	if (symlinkat(text, folder, draft) < 0 ||
	    renameat(folder, draft, folder, file_of(group).text) < 0)
		log_system(LOG_WARNING,
			   "cannot remember the group \"%s\" in " SEEN_GROUPS_FOLDER ": %s", group,
			   strerror(errno));
}

/* It changes when sssd's cache is deleted. Others than root cannot see that, and get `before`. */
static uint64_t cache_of(const char *source, uint64_t before)
{
	glob_t found = { 0 };
	uint64_t hash = 0;
	struct statx file;

	if (strcmp(source, "sss") != 0 || geteuid() != 0)
		return before;
	(void)glob(SSSD_CACHES, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (statx(AT_FDCWD, found.gl_pathv[i], 0, STATX_INO | STATX_BTIME, &file) == 0)
			hash = records_hash(hash + file.stx_ino, &file.stx_btime,
					    sizeof(file.stx_btime));
	globfree(&found);
	return hash;
}

static bool source_has_gid(const char *source, gid_t gid)
{
	AUTO_FREE char *name = NULL;
	struct error ignored;

	return group_name_of(&name, gid, &ignored) == 0 && name &&
	       strcmp(nss_source_of(name).name, source) == 0;
}

/* Offline, sssd drops nothing from its cache. But an emptied one may be only half filled again. */
static bool source_answers(int folder, const char *file, const struct sighting *lost)
{
	const char *source = lost->source.name;
	bool half_filled = lost->state != SEEN_GONE && cache_of(source, lost->cache) != lost->cache;
	bool answers = source_has_gid(source, lost->gid) || source_has_gid(source, lost->witness);
	AUTO_CLOSEDIR DIR *list = path_list(folder);
	const struct dirent *entry;
	struct sighting other;

	if (!list || (half_filled && !answers && lost->witness))
		return false;
	while ((half_filled || !answers) && (entry = path_next(list))) {
		if (strcmp(entry->d_name, file) == 0 ||
		    !read_sighting(folder, entry->d_name, &other) ||
		    strcmp(other.source.name, source) != 0 || other.state == SEEN_GONE)
			continue;
		if (source_has_gid(source, other.gid))
			answers = true;
		else if (half_filled)
			return false;
	}
	return answers;
}

bool lapse_has_happened(struct named_group *group)
{
	struct short_text file = file_of(group->name);
	AUTO_CLOSE int folder = -1;
	struct sighting seen;

	if (group_resolves(group) || group->judged)
		return group->lapsed;
	group->judged = true;
	folder = open(SEEN_GROUPS_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0 || !read_sighting(folder, file.text, &seen) ||
	    setenv(SSSD_SHORTCUT, "NO", 1) < 0)
		return false;
	group->gid = seen.gid;
	/* The source is asked for the group after the others: it may only just have come back. */
	group->lapsed = source_answers(folder, file.text, &seen) &&
			nss_source_has(seen.source.name, group->name) == 0;
	(void)unsetenv(SSSD_SHORTCUT);
	return group->lapsed;
}

/* A member of whatever has the gid now is taken for one of a group that was only renamed. */
static bool is_still_member(const struct account *account, gid_t gid)
{
	struct named_group heir = { 0 };
	struct error ignored;
	bool member = account_has_gid(account, gid);

	/* useradd gives a free gid to the new account's own group. */
	if (group_name_of(&heir.name, gid, &ignored) == 0 && heir.name)
		member = strcmp(heir.name, account->name) != 0 &&
			 (member || group_includes(&heir, account));
	free(heir.members);
	free(heir.name);
	return member;
}

/* To take a member for an outsider then frees nobody. */
static bool only_exempts(const struct rule *rule)
{
	return rule_switch(rule, SET_EXEMPT) == 1 && !rule->profile &&
	       rule->settings.count + rule->added.count + rule->at_least.count == 1;
}

bool lapse_refuses(const struct rule *rule, struct named_group *group,
		   const struct account *account)
{
	if (rule->missing_ok || group_resolves(group) || only_exempts(rule))
		return false;
	return !lapse_has_happened(group) || (account && is_still_member(account, group->gid));
}

bool lapse_describe(const struct rule *rule, struct named_group *group, struct error *what)
{
	AUTO_FREE char *heir = NULL;

	if (rule->missing_ok || group_resolves(group) || lapse_refuses(rule, group, NULL))
		return false;
	if (!lapse_has_happened(group))
		error_format(what, 0, "%s: group \"%.256s\" does not resolve, and exempts nobody",
			     rule->source, group->name);
	else if (!only_exempts(rule) && group_name_of(&heir, group->gid, what) == 0 && heir)
		error_format(
			what, 0,
			"%s: group \"%.256s\" no longer exists, and has lapsed; \"%.256s\" has its "
			"gid and may be the same group, so its members are refused",
			rule->source, group->name, heir);
	else
		error_format(what, 0,
			     "%s: group \"%.256s\" no longer exists, and has lapsed: the rule no "
			     "longer applies to those who were its members",
			     rule->source, group->name);
	return true;
}

struct memory {
	int folder;
	const char *user;
};

/* The account's primary group comes first, and is the likeliest to last. */
static void find_witness(struct sighting *seen, const char *user)
{
	struct account account = { 0 };
	struct error ignored;

	if (!user || !*user || seen->witness || account_by_name(&account, user, &ignored) < 0)
		return;
	for (size_t i = 0; i < account.group_count && !seen->witness; i++)
		if (account.groups[i] != seen->gid &&
		    source_has_gid(seen->source.name, account.groups[i]))
			seen->witness = account.groups[i];
	if (account_has_gid(&account, seen->gid))
		seen->state = SEEN_WITH_MEMBER;
	account_free(&account);
}

static void remember(const void *node, VISIT visit, void *context)
{
	struct named_group *group = *(struct named_group *const *)node;
	const struct memory *memory = context;
	struct sighting old = { 0 }, now = { .source = { NSS_FILES } };
	bool known;

	if (visit != postorder && visit != leaf)
		return;
	known = read_sighting(memory->folder, file_of(group->name).text, &old);
	if (!group_resolves(group)) {
		if (known && group->lapsed && old.state != SEEN_GONE) {
			old.state = SEEN_GONE;
			write_sighting(memory->folder, group->name, &old);
		}
		return;
	}
	now.gid = group->gid;
	if (!group->local)
		now.source = nss_source_of(group->name);
	now.cache = cache_of(now.source.name, 0);
	known &= old.gid == now.gid && old.cache == now.cache && old.state != SEEN_GONE &&
		 strcmp(old.source.name, now.source.name) == 0;
	if (!now.source.name[0] || (known && (old.witness || old.state == SEEN_WITH_MEMBER)))
		return;
	if (strcmp(now.source.name, NSS_FILES) == 0) {
		now.state = SEEN_WITH_MEMBER;
	} else {
		find_witness(&now, memory->user);
		find_witness(&now, group->members);
	}
	if (!known || now.witness || now.state != old.state)
		write_sighting(memory->folder, group->name, &now);
}

static int open_folder(void)
{
	int folder = open(SEEN_GROUPS_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return folder < 0 && path_make_dirs(SEEN_GROUPS_FOLDER, 0755) == 0
		       ? open(SEEN_GROUPS_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC)
		       : folder;
}

void lapse_remember(const struct policy *policy, const char *user)
{
	AUTO_CLOSE int folder = policy->group_count ? open_folder() : -1;

	if (folder >= 0)
		twalk_r(policy->group_tree, remember, &(struct memory){ folder, user });
	else if (policy->group_count)
		log_system(LOG_WARNING, "cannot make " SEEN_GROUPS_FOLDER ": %s", strerror(errno));
}

void lapse_forget_others(const struct policy *policy)
{
	AUTO_CLOSEDIR DIR *list = opendir(SEEN_GROUPS_FOLDER);
	AUTO_STRING_SET struct string_set named = { 0 };
	const struct dirent *entry;
	struct error ignored;

	for (size_t i = 0; list && i < policy->rule_count; i++)
		for (size_t j = 0; j < policy->rules[i].group_count; j++)
			if (string_set_add(&named, file_of(policy->rules[i].groups[j]->name).text,
					   &ignored) < 0)
				return;
	while (list && (entry = path_next(list)))
		if (entry->d_name[0] != '.' && !string_set_has(&named, entry->d_name))
			(void)unlinkat(dirfd(list), entry->d_name, 0);
}
