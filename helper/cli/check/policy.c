/* Checks the policy's files, and then what they mean on this host. `edit` uses it too. */
#include <inttypes.h>
#include <string.h>

#include "cli/check/parts.h"
#include "cli/common/members.h"
#include "cli/common/stored_policy.h"
#include "lib/base/clock.h"
#include "lib/parser/hosts.h"
#include "lib/spec/uids.h"
#include "lib/spec/units.h"

static void report_refused(struct check *check, const struct rule *rule)
{
	char names[512] = "";

	for (size_t i = 0; i < rule->user_count; i++)
		add_to_list(names, "%s", rule->users[i]);
	for (size_t i = 0; i < rule->group_count; i++)
		add_to_list(names, "@%s", rule->groups[i]->name);
	for (size_t i = 0; i < rule->prefix_count; i++)
		add_to_list(names, "@%s*", rule->prefixes[i]);
	if (rule->uid_count)
		add_to_list(names, "%s", "the uids that it lists");
	if (rule->everyone || names[0])
		add_note(check, "the change to %s may concern %s; %s", rule->source,
			 rule->everyone ? "any account" : names,
			 rule->refuses & REFUSES_CONFINED
				 ? "they are refused, as it may set an exam or a closure"
			 : rule->refuses & REFUSES_UNMATCHED
				 ? "those whom the last good policy does not confine may be refused"
				 : "those whom the last good policy spares may be refused");
}

static struct finding *report_outcome(struct check *check)
{
	int64_t stored_at;
	struct policy *old = stored_policy_in_use(check->conf, &stored_at);

	if (!old)
		return add_note(check,
				"with this policy, the module refuses everyone but root and "
				"the accounts in its exempt= argument%s",
				geteuid() == 0 ? ""
					       : ", unless on_error=last_good has an older one");
	for (size_t i = 0; i < old->pending->rule_count; i++)
		report_refused(check, &old->pending->rules[i]);
	policy_free(old);
	return add_warning(check, LAST_GOOD_NOTICE, units_time_text(stored_at).text);
}

static void load(struct check *check)
{
	AUTO_PROBLEMS struct problems problems = { 0 };

	check->policy = policy_load_candidate(check->conf, check->replaced, check->candidate,
					      check->host, check->flags, &problems);
	for (size_t i = 0; i < problems.count; i++)
		add_problem(check, "%s", problems.lines[i]);
	if (!check->policy && !problems.count)
		add_problem(check, "out of memory");
	if (!check->policy && !check->candidate && !check->host)
		finding_fix(report_outcome(check),
			    "correct what is listed above; `sandlock edit` checks before it saves");
	/* Taken for the main file, a drop-in loses the main file's profiles, or meets itself. */
	if (!check->policy && check->candidate && !check->replaced &&
	    !policy_is_drop_in(check->conf, check->candidate) &&
	    strcmp(basename(check->candidate), basename(check->conf)) != 0)
		finding_fix(add_note(check, "%s was checked in the place of the main file",
				     check->candidate),
			    "if it is a drop-in, name its place with --as");
}

static void describe(struct check *check)
{
	const struct policy *policy = check->policy;

	for (size_t i = 0; i < policy->file_count; i++)
		add_ok(check, "%s is valid", policy->files[i]);
	text_format(check->report.digest, sizeof(check->report.digest), "%016" PRIx64,
		    policy->digest);
	add_ok(check, "the policy's digest is %s", check->report.digest);
	if (check->host)
		add_note(check, HOSTS_NOTICE "; its kernel, paths and services are not checked",
			 check->host);
	for (size_t i = 0; policy->elsewhere && i < policy->elsewhere->rule_count; i++)
		add_note(check, "%s: this rule is %s", policy->elsewhere->rules[i].source,
			 hosts_skipped(&policy->host, &policy->elsewhere->rules[i]).text);
	if (policy->rule_count == 0 && policy->elsewhere)
		add_warning(check, "no rule is for %s, so nobody is confined there",
			    policy->host.full);
	else if (policy->rule_count == 0)
		finding_fix(add_note(check, "there are no rules, so nobody is confined"),
			    "add one with `sandlock edit`");
}

static void check_managers(const struct assignment *item, void *context)
{
	const struct setting_value *names = &item->value;
	struct check *check = context;
	AUTO_UIDS struct uids uids = { 0 };
	struct error err;

	for (size_t i = 0; item->id == SET_MANAGERS && i < names->count; i++) {
		const char *name = names->strings[i];

		if (uids_add_name(&uids, name, &err) < 0)
			finding_fix(add_warning(check, "%s: managers: %s", names->source, err.text),
				    "correct the name; meanwhile it gives nobody any rights");
		else if (name[0] == '@' && members_are_unlisted(name + 1))
			finding_fix(add_finding(check,
						members_are_ignored() ? check_host_level(check)
								      : LEVEL_WARNING,
						"%s: managers: " MEMBERS_NO_MANAGERS, names->source,
						name),
				    "name the managers' accounts, or a group in /etc/group that "
				    "lists them");
	}
	if (uids.count > MANAGERS_MAX)
		finding_fix(
			add_warning(check,
				    "%s: managers names %zu accounts, and only the first %d count",
				    names->source, uids.count, MANAGERS_MAX),
			"name a smaller group");
}

static void check_timed_rules(struct check *check)
{
	const struct policy *policy = check->policy;

	for (const struct rule *rule = policy->rules;
	     rule && rule < policy->rules + policy->rule_count; rule++)
		if (schedule_has_ended(&rule->schedule, clock_unix()))
			finding_fix(add_note(check, "%s: this rule expired at %s", rule->source,
					     units_time_text(rule->schedule.until).text),
				    "delete it");
}

void check_policy(struct check *check)
{
	struct error err;

	check->report.area = AREA_POLICY;
	if (!check->host && stacks_read(&check->stacks, &err) < 0)
		add_problem(check, "%s", err.text);
	check_probe_kernel(check);
	load(check);
	if (!check->policy)
		return;
	describe(check);
	if (!check->host) {
		policy_each_value(check->policy, check_fixed_paths, check);
		policy_each_value(check->policy, check_managers, check);
		check_directory(check);
	}
	check_accounts(check);
	check_timed_rules(check);
}

void check_free(struct check *check)
{
	report_free(&check->report);
	stacks_free(&check->stacks);
	free(take_ptr(check->mail));
	policy_free(take_ptr(check->policy));
}
