/* The site's directory and file servers, and what the policy lacks beside them. */
#include "cli/check/parts.h"
#include "cli/common/disks.h"
#include "cli/common/members.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/policy/nss.h"
#include "lib/spec/allow.h"
#include "lib/spec/path.h"

/* The first group of a rule that lists nobody, or NULL. */
static const char *find_unlisted(const struct policy *policy)
{
	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];

		for (size_t j = 0;
		     !schedule_has_ended(&rule->schedule, clock_unix()) && j < rule->group_count;
		     j++)
			if (!rule->groups[j]->local && members_are_unlisted(rule->groups[j]->name))
				return rule->groups[j]->name;
	}
	return NULL;
}

static bool confines_without_groups(const struct policy *policy)
{
	for (size_t i = 0; i < policy->rule_count; i++)
		if ((policy->rules[i].everyone || policy->rules[i].uid_count) &&
		    rule_switch(&policy->rules[i], SET_EXEMPT) != 1)
			return true;
	return false;
}

void check_directory(struct check *check)
{
	struct nss_source directory = nss_directory();
	const char *unlisted = directory.name[0] ? find_unlisted(check->policy) : NULL;
	bool ignored = unlisted && members_are_ignored();

	if (!directory.name[0])
		return;
	check->report.area = AREA_SITE;
	add_note(check,
		 "accounts come from a directory, through %s; while a group of the policy does not "
		 "resolve there, only exempt accounts can log in",
		 directory.name);
	if (unlisted)
		add_finding(check, ignored ? LEVEL_WARNING : LEVEL_NOTE,
			    "the directory lists no members of \"%s\" (" MEMBERS_CAUSES
			    "), so `check` and --group find only the accounts that this host lists "
			    "or has confined",
			    unlisted);
	if (ignored && !confines_without_groups(check->policy))
		finding_fix(
			add_warning(
				check,
				"only groups confine, so while the directory is down, an account "
				"whose groups are not in the cache gets in unconfined"),
			"give the class's rule users = [ \"*\" ], and exempt the others");
	check->report.area = AREA_POLICY;
}

static void check_home(struct check *check, const struct spec *spec)
{
	const struct disk *disk = disk_of(spec->account.home);
	bool automatic = disk && strcmp(disk->type, "autofs") == 0;

	if (disk && disk->remote)
		add_note(check,
			 "homes are %s (%s), so paths in them were not checked; `sandlock check "
			 "--login NAME` tries one account's",
			 automatic ? "mounted on demand by an automounter" : "on a file server",
			 disk->type);
}

/* The setting under which a login does not see what is mounted in the folder later, or SET_COUNT.
 */
static enum setting_id hides_later_shares(const struct spec *spec, const char *folder)
{
	const struct setting_value *denied = spec_value(spec, SET_FS_DENIED);
	bool readable = check_setting_holds(spec, SET_FS_READABLE, folder);
	bool writable =
		check_setting_holds(spec, SET_FS_WRITABLE, folder) || !spec_has_allow_list(spec);
	struct error ignored; /* spec_finish() reports it */
	char path[PATH_MAX];

	if ((!readable && !writable) || check_setting_holds(spec, SET_FS_DENIED, folder))
		return SET_COUNT;
	for (size_t i = 0; i < denied->count; i++)
		if (path_expand(path, sizeof(path), denied->strings[i], &spec->account, &ignored) ==
			    0 &&
		    path_within(path, folder))
			return SET_FS_DENIED;
	if (spec_number(spec, SET_FS_NOEXEC))
		return SET_FS_NOEXEC;
	return !writable && spec_allows(spec, ALLOW_CONTAINERS) ? SET_ALLOW : SET_COUNT;
}

static void check_automounters(struct check *check, const struct spec *spec)
{
	for (const struct disk *disk = disks_list(); disk && disk->point; disk++) {
		enum setting_id id =
			disk->has_shares ? hides_later_shares(spec, disk->point) : SET_COUNT;

		if (id != SET_COUNT)
			finding_fix(add_warning(check,
						"%s: under %s, a login may have only those shares "
						"of %s that were "
						"mounted when it began",
						check_source(spec, id), setting_name(id),
						disk->point),
				    "name the shares themselves in fs_readable or fs_writable, and "
				    "no folder above them");
	}
}

void check_site(struct check *check, const struct spec *spec)
{
	check->report.area = AREA_SITE;
	check_home(check, spec);
	check_allow(check, spec);
	check_automounters(check, spec);
	check->report.area = AREA_POLICY;
}
