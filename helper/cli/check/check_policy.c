/* Checks the policy's files, and then what they mean on this host. `edit` uses it too. */
#include <string.h>

#include "cli/check/check_parts.h"
#include "cli/common/stored_policy.h"
#include "lib/spec/units.h"

static void add_name(char *list, size_t size, const char *before, const char *name,
		     const char *after)
{
	size_t used = strlen(list);

	text_format(list + used, size - used, "%s%s%s%s", used ? ", " : "", before, name, after);
}

static void report_barred(struct check *check, const struct rule *rule)
{
	char names[512] = "";

	for (size_t i = 0; i < rule->user_count; i++)
		add_name(names, sizeof(names), "", rule->users[i], "");
	for (size_t i = 0; i < rule->group_count; i++)
		add_name(names, sizeof(names), "@", rule->groups[i]->name, "");
	for (size_t i = 0; i < rule->prefix_count; i++)
		add_name(names, sizeof(names), "@", rule->prefixes[i], "*");
	if (rule->uid_count)
		add_name(names, sizeof(names), "", "the uids that it lists", "");
	if (rule->everyone || names[0])
		report_add(
			&check->report, LEVEL_NOTE, "the change to %s may concern %s; %s",
			rule->source, rule->everyone ? "any account" : names,
			rule->bars & BARS_CONFINED
				? "they are refused, as it may set an exam or a closure"
			: rule->bars & BARS_UNMATCHED
				? "those whom the last good policy does not confine may be refused"
				: "those whom the last good policy spares may be refused");
}

static struct finding *report_outcome(struct check *check)
{
	int64_t stored_at;
	struct policy *old = stored_policy_in_use(check->conf, &stored_at);

	if (!old)
		return report_add(&check->report, LEVEL_NOTE,
				  "with this policy, the module refuses everyone but root and "
				  "the accounts in its exempt= argument%s",
				  geteuid() == 0 ? ""
						 : ", unless on_error=last_good has an older one");
	for (size_t i = 0; i < old->pending->rule_count; i++)
		report_barred(check, &old->pending->rules[i]);
	policy_free(old);
	return report_add(&check->report, LEVEL_WARNING, LAST_GOOD_NOTICE,
			  units_time_text(stored_at).text);
}

static void load(struct check *check)
{
	struct problems problems = { 0 };

	check->policy = policy_load_candidate(check->conf, check->replaced, check->candidate,
					      check->flags, &problems);
	for (size_t i = 0; i < problems.count; i++)
		report_add(&check->report, LEVEL_PROBLEM, "%s", problems.lines[i]);
	if (!check->policy && !problems.count)
		report_add(&check->report, LEVEL_PROBLEM, "out of memory");
	if (!check->policy && !check->candidate)
		finding_fix(report_outcome(check),
			    "correct what is listed above; `sandlock edit` checks before it saves");
	/* Taken for the main file, a drop-in loses the main file's profiles, or meets itself. */
	if (!check->policy && check->candidate && check->replaced == check->conf &&
	    strcmp(basename(check->candidate), basename(check->conf)) != 0)
		finding_fix(report_add(&check->report, LEVEL_NOTE,
				       "%s was checked in the place of the main file",
				       check->candidate),
			    "if it is a drop-in, name its place with --as");
	problems_free(&problems);
}

static void describe(struct check *check)
{
	const struct policy *policy = check->policy;

	for (size_t i = 0; i < policy->file_count; i++)
		report_add(&check->report, LEVEL_OK, "%s is valid", policy->files[i]);
	if (policy->rule_count == 0)
		finding_fix(report_add(&check->report, LEVEL_NOTE,
				       "there are no rules, so nobody is confined"),
			    "add one with `sandlock edit`");
}

void check_policy(struct check *check)
{
	struct error err;

	check->report.area = AREA_POLICY;
	if (stacks_read(&check->stacks, &err) < 0)
		report_add(&check->report, LEVEL_PROBLEM, "%s", err.text);
	check_probe_kernel(check);
	load(check);
	if (!check->policy)
		return;
	describe(check);
	check_fixed_paths(check);
	check_accounts(check);
	check_course(check);
}

void check_free(struct check *check)
{
	report_free(&check->report);
	stacks_free(&check->stacks);
	free(take_ptr(check->mail));
	policy_free(take_ptr(check->policy));
}
