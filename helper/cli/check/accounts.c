/* Tries the policy on the host's accounts, with the code that a login runs. */
#include <grp.h>
#include <pwd.h>
#include <time.h>

#include "cli/check/parts.h"
#include "lib/base/array.h"

/* Each look-up may be a question to a directory server. */
#define MAX_ACCOUNTS 2000
#define MAX_MEMBERS 500
#define MAX_GROUP_LOOKUPS 200

struct survey {
	struct check *check;
	struct string_set names;
	bool cut_short;
	bool *rule_used;
	struct order order;
	struct limits_conf limits;
	size_t confined, user_lookups, group_lookups;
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
	if (!entry)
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
	if (group_resolves(group))
		return true;
	/* A rule that is over concerns nobody. */
	if (schedule_has_ended(&rule->schedule, time(NULL)))
		return true;
	if (rule->missing_ok)
		add_note(check,
			 "%s: group \"%s\" does not resolve, and matches nobody (missing_ok)",
			 rule->source, group->name);
	else
		finding_fix(add_problem(check,
					"%s: group \"%s\" does not resolve, so every account that "
					"is not exempt is refused, system accounts aside",
					rule->source, group->name),
			    "correct the name or the directory service, or give the rule "
			    "missing_ok = true");
	return rule->missing_ok;
}

/* A directory may list a group's members and yet not list all accounts. */
static void gather_members(struct survey *survey, const struct named_group *group)
{
	const struct group *entry = peek_group(survey, group->name);

	for (size_t i = 0; entry && i < MAX_MEMBERS && entry->gr_mem[i]; i++)
		add_name(survey, entry->gr_mem[i]);
}

/* Returns false if there is no point in trying the accounts. */
static bool gather(struct survey *survey)
{
	const struct policy *policy = survey->check->policy;
	const struct passwd *entry;
	bool usable = true;

	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];

		for (size_t j = 0; j < rule->user_count; j++)
			gather_user(survey, rule, rule->users[j]);
		for (size_t j = 0; j < rule->group_count; j++) {
			usable &= check_group(survey->check, rule, rule->groups[j]);
			if (group_resolves(rule->groups[j]))
				gather_members(survey, rule->groups[j]);
		}
	}
	setpwent();
	while (policy->rule_count && !survey->cut_short && (entry = getpwent()))
		add_name(survey, entry->pw_name);
	endpwent();
	return usable;
}

static bool exempts(const struct rule *rule)
{
	const struct setting_value *exempt = rule_find(rule, SET_EXEMPT);

	return exempt && exempt->number;
}

/* `exemption` is the place that exempts the account, or NULL. Masking "*" gets no warning. */
static void note_rules(struct survey *survey, const struct account *account, const char *exemption)
{
	struct check *check = survey->check;

	for (size_t i = 0; i < check->policy->rule_count; i++) {
		const struct rule *rule = &check->policy->rules[i];
		enum rank rank = rule_rank(check->policy, rule, account);

		survey->rule_used[i] |= rank != RANK_NONE && !exemption;
		if (exemption && rank > RANK_EVERYONE && !exempts(rule))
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
	static const char *const groups[] = { "sudo", "wheel", "admin" };
	struct error ignored;

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		if (account_in_group(account, groups[i], &ignored) > 0)
			finding_fix(add_warning(check,
						"administrators in the group %s are confined, and "
						"sudo does not work in a sandbox",
						groups[i]),
				    "add the rule { groups = [ \"%s\" ]; exempt = true; }",
				    groups[i]);
}

static void try_confined(struct survey *survey, struct spec *spec)
{
	struct check *check = survey->check;
	struct error err;

	survey->confined++;
	note_rules(survey, &spec->account, NULL);
	check_administrator(check, &spec->account);
	check_settings(check, spec);
	check_disks(check, spec);
	check_limits(check, &survey->limits, spec);
	if (spec_finish(spec, &err) < 0) {
		add_problem(check, "%s", err.text);
		return;
	}
	check_enforceable(check, spec);
	check_mail(check, spec);
}

static void try_account(struct survey *survey, const char *name)
{
	struct check *check = survey->check;
	const struct stack_line *spares;
	AUTO_SPEC struct spec spec;
	enum verdict verdict;
	struct error err;

	spec_init(&spec, SPEC_LOGIN);
	if (account_by_name(&spec.account, name, &err) < 0 || spec.account.uid == 0)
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
	check_limits_read(check, &survey.limits);
	usable = gather(&survey);
	for (size_t i = 0; usable && i < survey.names.count; i++)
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
}
