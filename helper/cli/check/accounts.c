/* Tries the policy on the host's accounts, with the code that a login runs. */
#include <grp.h>
#include <pwd.h>
#include <time.h>

#include "cli/check/parts.h"
#include "cli/common/cli.h"
#include "cli/common/members.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/parser/hosts.h"
#include "lib/policy/lapse.h"
#include "lib/policy/nss.h"

/* Each look-up may be a question to a directory server. */
#define MAX_ACCOUNTS 2000
#define MAX_GROUP_LOOKUPS 200
#define DIRECTORY_TIME (2500 * MSEC)

struct survey {
	struct check *check;
	struct string_set names;
	bool cut_short;
	bool *rule_used;
	struct order order;
	struct limits_conf limits;
	size_t confined, user_lookups, group_lookups;
	struct string_set listed; /* by a group of the directory */
	int64_t waited;
};

static void add_name(struct survey *survey, const char *name)
{
	struct error ignored;

	if (!string_set_has(&survey->names, name) &&
	    (survey->names.count == MAX_ACCOUNTS ||
	     string_set_add(&survey->names, name, &ignored) < 0))
		survey->cut_short = true;
}

/* For extras that can be done without: each call may read all of a long /etc/group. */
static const struct group *peek_group(struct survey *survey, const char *name)
{
	return survey->group_lookups++ < MAX_GROUP_LOOKUPS ? getgrnam(name) : NULL;
}

static void gather_user(struct survey *survey, const struct rule *rule, const char *name)
{
	const struct passwd *entry;

	if (string_set_has(&survey->names, name))
		return;
	if (survey->user_lookups++ >= MAX_ACCOUNTS) {
		add_note(survey->check, "only the first %d account names are looked up",
			 MAX_ACCOUNTS);
		return;
	}
	entry = getpwnam(name);
	if (survey->check->host && (!entry || strcmp(entry->pw_name, name) != 0))
		add_note(survey->check, "%s: \"%s\" has no account here, so it is not tried",
			 rule->source, name);
	else if (!entry)
		finding_fix(add_warning(survey->check, "%s: unknown account \"%s\"", rule->source,
					name),
			    peek_group(survey, name) ? "it is a group: name it in groups"
						     : "correct the name, or take it out");
	else if (strcmp(entry->pw_name, name) != 0)
		finding_fix(add_problem(survey->check,
					"%s: \"%s\" matches nobody, as this host calls it \"%s\"",
					rule->source, name, entry->pw_name),
			    "write the name as the host does");
	else if (entry->pw_uid == 0 && !rule_find(rule, SET_EXEMPT))
		add_note(survey->check, "%s: %s has uid 0, and so is never confined", rule->source,
			 name);
	else
		add_name(survey, name);
}

/* Returns false if logins are refused on account of the group. */
static bool check_group(struct check *check, const struct rule *rule, struct named_group *group)
{
	struct error what;

	/* A rule that is over concerns nobody. */
	if (group_resolves(group) || schedule_has_ended(&rule->schedule, time(NULL)))
		return true;
	if (check->host)
		add_note(check, HOSTS_NO_GROUP, rule->source, group->name);
	else if (rule->missing_ok)
		add_note(check,
			 "%s: group \"%s\" does not resolve, and matches nobody (missing_ok)",
			 rule->source, group->name);
	else if (lapse_describe(rule, group, &what))
		finding_fix(add_finding(check,
					lapse_has_happened(group) ? LEVEL_WARNING : LEVEL_PROBLEM,
					"%s", what.text),
			    "give the rule the group's present name, or take the group out");
	else
		finding_fix(add_problem(check,
					"%s: group \"%s\" does not resolve, so every account that "
					"is not exempt is refused, system accounts aside",
					rule->source, group->name),
			    "correct the name or the directory service, or give the rule "
			    "missing_ok = true");
	return !lapse_refuses(rule, group, NULL);
}

/* A directory may list a group's members and yet not list all accounts. */
static void gather_members(struct survey *survey, struct named_group *group)
{
	const char *name = group_resolves(group) ? group->members : "";
	bool remote = *name && !group->local && !nss_is_local(nss_source_of(group->name).name);
	struct error ignored;

	for (; *name; name += strlen(name) + 1) {
		if (remote && !string_set_has(&survey->names, name))
			(void)!string_set_add(&survey->listed, name, &ignored);
		add_name(survey, name);
	}
}

/* Returns false if there is no point in trying the accounts. */
static bool gather(struct survey *survey)
{
	const struct policy *policy = survey->check->policy;
	AUTO_STRING_SET struct string_set known = { 0 };
	bool usable = true;
	struct error err;

	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];

		for (size_t j = 0; j < rule->user_count; j++)
			gather_user(survey, rule, rule->users[j]);
		for (size_t j = 0; j < rule->group_count; j++) {
			usable &= check_group(survey->check, rule, rule->groups[j]);
			gather_members(survey, rule->groups[j]);
		}
	}
	if (policy->rule_count && members_add_all(&known, &err) < 0)
		add_problem(survey->check, "%s", err.text);
	for (size_t i = 0; i < known.count; i++)
		add_name(survey, known.items[i]);
	return usable;
}

/* sssd can turn names to lower case. A whole name resolves even so, but a wildcard does not. */
static void check_wildcards(struct check *check, const struct rule *rule,
			    const struct account *account)
{
	for (size_t i = 0; rule->prefix_count && i < account->group_count; i++) {
		const char *name = group_name(check->policy, account->groups[i]);

		for (size_t j = 0; name && j < rule->prefix_count; j++)
			if (strncasecmp(name, rule->prefixes[j], strlen(rule->prefixes[j])) == 0)
				finding_fix(add_warning(check,
							"%s: \"%s*\" does not match groups that "
							"start with \"%.*s\"",
							rule->source, rule->prefixes[j],
							(int)strlen(rule->prefixes[j]), name),
					    "write the name as the host does");
	}
}

/* `exemption` is the place that exempts the account, or NULL. Masking "*" gets no warning. */
static void note_rules(struct survey *survey, const struct account *account, const char *exemption)
{
	struct check *check = survey->check;

	for (size_t i = 0; i < check->policy->rule_count; i++) {
		const struct rule *rule = &check->policy->rules[i];
		enum rank rank = rule_rank(check->policy, rule, account);

		survey->rule_used[i] |= rank != RANK_NONE && !exemption;
		if (exemption && rank > RANK_EVERYONE && rule_switch(rule, SET_EXEMPT) != 1)
			finding_fix(
				add_warning(check,
					    "the exemption at %s masks the confining rule at %s",
					    exemption, rule->source),
				"if that is not meant, narrow the exemption, or give the rule "
				"final = true");
	}
}

static void check_administrator(struct check *check, const struct account *account)
{
	static char sudo[] = "sudo", wheel[] = "wheel", admin[] = "admin";
	/* Each is looked up once: a directory is asked again for a name that it lacks. */
	static struct named_group groups[] = { { .name = sudo },
					       { .name = wheel },
					       { .name = admin } };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		if (group_includes(&groups[i], account))
			finding_fix(add_warning(check,
						"administrators in the group %s are confined, and "
						"sudo does not work in a sandbox",
						groups[i].name),
				    "add the rule { groups = [ \"%s\" ]; exempt = true; }",
				    groups[i].name);
}

static void try_confined(struct survey *survey, struct spec *spec)
{
	struct check *check = survey->check;
	struct error err;

	survey->confined++;
	note_rules(survey, &spec->account, NULL);
	check_settings(check, spec);
	if (!check->host) {
		check_administrator(check, &spec->account);
		check_disks(check, spec);
		check_limits(check, &survey->limits, spec);
	}
	if (spec_finish(spec, &err) < 0) {
		add_problem(check, "%s", err.text);
	} else if (!check->host) {
		check_enforceable(check, spec);
		check_mail(check, spec);
		check_site(check, spec);
	}
}

/* When the directory has had its time, a listed member is judged by its name alone. */
static void try_name(struct survey *survey, char *name)
{
	const struct account account = { .name = name, .uid = (uid_t)-2, .gid = (gid_t)-1 };
	struct check *check = survey->check;
	AUTO_BORROWED struct spec spec;
	struct error ignored;

	spec_borrow(&spec, &account);
	check->report.account = name;
	add_note(check, "the directory is slow, so only the rules of some accounts were compared; "
			"each further check gets further, as the cache fills");
	if (policy_decide(check->policy, &spec, &ignored) == VERDICT_CONFINED) {
		survey->confined++;
		order_try(&survey->order, &account);
	}
	check->report.account = NULL;
}

static bool look_up(struct survey *survey, struct account *account, const char *name)
{
	int64_t began = clock_now();
	struct error ignored;
	bool found;

	/* sssd fetches the account along with its groups, but not the other way round. */
	(void)getgrouplist(name, 0, &(gid_t){ 0 }, &(int){ 1 });
	found = account_by_name(account, name, &ignored) == 0;
	survey->waited += clock_now() - began;
	return found;
}

static void try_account(struct survey *survey, const char *name)
{
	struct check *check = survey->check;
	const struct stack_line *spares;
	AUTO_SPEC struct spec spec;
	enum verdict verdict;
	struct error err;

	spec_init(&spec, SPEC_LOGIN);
	if (!look_up(survey, &spec.account, name) || spec.account.uid == 0)
		return;
	check->report.account = name;
	verdict = policy_decide(check->policy, &spec, &err);
	spares = verdict == VERDICT_CONFINED
			 ? stacks_spare(&check->stacks, check->conf, &spec.account)
			 : NULL;
	if (verdict == VERDICT_ERROR)
		add_problem(check, "%s", err.text);
	else if (spares || verdict == VERDICT_EXEMPT)
		note_rules(survey, &spec.account,
			   spares ? spares->place : check_source(&spec, SET_EXEMPT));
	else if (verdict == VERDICT_CONFINED)
		try_confined(survey, &spec);
	for (size_t i = 0; i < check->policy->rule_count; i++)
		if (check->policy->rules[i].prefix_count &&
		    rule_rank(check->policy, &check->policy->rules[i], &spec.account) < RANK_GROUP)
			check_wildcards(check, &check->policy->rules[i], &spec.account);
	if (!spares && (verdict == VERDICT_CONFINED || verdict == VERDICT_UNMATCHED))
		order_try(&survey->order, &spec.account);
	check->report.account = NULL;
}

/* Next term's group may still be empty, and its rule should be right before then. */
static void try_rule(struct check *check, const struct rule *rule)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	spec_init(&spec, SPEC_LOGIN);
	if (policy_apply_rule(check->policy, rule, &spec.settings, &err) < 0) {
		add_problem(check, "%s", err.text);
	} else if (!spec_number(&spec, SET_EXEMPT)) {
		if (settings_validate(&spec.settings, &err) < 0)
			add_warning(check, "%s", err.text);
		check_settings(check, &spec);
		if (!check->host)
			check_enforceable(check, &spec);
	}
}

void check_accounts(struct check *check)
{
	const struct policy *policy = check->policy;
	AUTO_FREE bool *rule_used = calloc(policy->rule_count + 1, sizeof(bool));
	struct survey survey = { .check = check, .rule_used = rule_used };
	struct error err;
	bool usable;

	if (!rule_used || order_begin(&survey.order, check, &err) < 0) {
		add_problem(check, "out of memory");
		return;
	}
	if (!check->host)
		check_limits_read(check, &survey.limits);
	usable = gather(&survey);
	for (size_t i = 0; usable && i < survey.names.count; i++)
		if (survey.waited > DIRECTORY_TIME &&
		    string_set_has(&survey.listed, survey.names.items[i]))
			try_name(&survey, survey.names.items[i]);
		else
			try_account(&survey, survey.names.items[i]);
	order_end(&survey.order);
	limits_conf_free(&survey.limits);
	for (size_t i = 0; i < policy->rule_count; i++)
		if (!rule_used[i])
			try_rule(check, &policy->rules[i]);
	if (usable && policy->rule_count)
		add_finding(check, survey.confined ? LEVEL_OK : LEVEL_NOTE,
			    "it confines %zu of the %s%zu accounts that this host lists",
			    survey.confined, survey.cut_short ? "first " : "", survey.names.count);
	check_overcommit(check);
	string_set_free(&survey.names);
	string_set_free(&survey.listed);
}
