/* Rules that have expired, and managers that cannot be. */

#include "cli/check/check_parts.h"
#include "lib/base/clock.h"
#include "lib/spec/uids.h"
#include "lib/spec/units.h"

static void check_managers(const struct assignment *item, void *context)
{
	const struct setting_value *names = &item->value;
	struct report *report = context;
	AUTO_UIDS struct uids uids = { 0 };
	struct error err;

	for (size_t i = 0; item->id == SET_MANAGERS && i < names->count; i++)
		if (uids_add_name(&uids, names->strings[i], &err) < 0)
			finding_fix(report_add(report, LEVEL_WARNING, "%s: managers: %s",
					       names->source, err.text),
				    "correct the name; meanwhile it gives nobody any rights");
	if (uids.count > MANAGERS_MAX)
		finding_fix(
			report_add(report, LEVEL_WARNING,
				   "%s: managers names %zu accounts, and only the first %d count",
				   names->source, uids.count, MANAGERS_MAX),
			"name a smaller group");
}

void check_course(struct check *check)
{
	const struct policy *policy = check->policy;

	for (const struct rule *rule = policy->rules;
	     rule && rule < policy->rules + policy->rule_count; rule++)
		if (schedule_has_ended(&rule->schedule, clock_unix()))
			finding_fix(report_add(&check->report, LEVEL_NOTE,
					       "%s: this rule expired at %s", rule->source,
					       units_time_text(rule->schedule.until).text),
				    "delete it");
	policy_each_value(policy, check_managers, &check->report);
}
