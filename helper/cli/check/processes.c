/* Processes that run unconfined against the policy, or in a sandbox that lacks a part of it. */
#include <string.h>

#include "cli/check/parts.h"
#include "cli/check/process_list.h"
#include "cli/inventory/inventory.h"

static void report_dropbear(struct check *check, const struct process *process)
{
	if (strcmp(process->name, "dropbear") == 0 && process->uid == 0)
		finding_fix(add_problem(check,
					"dropbear is running, and nothing can confine its logins"),
			    "stop it, and serve logins with OpenSSH");
}

/* Returns true if the account that these all belong to should be confined, and some are not. */
static bool check_owner(struct check *check, const struct process *list, size_t count)
{
	struct process_names outsiders = { 0 };
	AUTO_SPEC struct spec spec;
	struct error ignored;

	spec_init(&spec, SPEC_LOGIN);
	for (size_t i = 0; i < count; i++) {
		report_dropbear(check, &list[i]);
		if (list[i].uid != 0 && !list[i].tagged)
			process_names_add(&outsiders, &list[i]);
	}
	if (!outsiders.count || !check->policy ||
	    account_by_uid(&spec.account, list->uid, &ignored) < 0 ||
	    policy_decide(check->policy, &spec, &ignored) != VERDICT_CONFINED ||
	    stacks_spare(&check->stacks, check->conf, &spec.account))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!list[i].tagged)
			check_hub_server(check, &list[i], spec.account.name);
	finding_fix(add_warning(check, "%s has %zu unconfined process%s: %s", spec.account.name,
				outsiders.count, outsiders.count == 1 ? "" : "es", outsiders.text),
		    "end them, or let the user log in again; if more appear, they come through a "
		    "service that lacks the module");
	return true;
}

static void report_lack(struct check *check, const struct lack *lack)
{
	enum level level = lack->origin == LACK_HOST	  ? LEVEL_NOTE
			   : lack->origin == LACK_FAILURE ? LEVEL_PROBLEM
							  : LEVEL_WARNING;
	struct finding *finding = add_finding(check, level, "a degraded sandbox lacks %s: %s",
					      lack->setting, lack->cause);

	if (lack->origin == LACK_DRIFT)
		finding_fix(finding, "run `sandlock reload`");
	else if (lack->origin != LACK_HOST)
		finding_fix(finding, "when the work is saved, end it with `sandlock stop NAME`");
}

/* Runs are left out: they follow no rule, and a user's own supervisor could report anything. */
static int report_degraded(struct check *check, struct error *err)
{
	const struct cli cli = { .conf = check->conf };
	AUTO_INVENTORY struct inventory inventory = { 0 };

	if (inventory_open(&inventory, &cli, INVENTORY_LOOK, err) < 0 ||
	    inventory_find(&inventory, NULL, "", err) < 0)
		return -1;
	ask_status(&inventory, false, QUERY_SHORT_TIMEOUT);
	inventory_mark_stale(&inventory);
	FOR_EACH_TARGET(target, &inventory) {
		check->report.account = target->account.name;
		for (size_t i = 0; target->report && i < target->report->lacks.count; i++)
			report_lack(check, &target->report->lacks.items[i]);
	}
	check->report.account = NULL;
	return 0;
}

void check_processes(struct check *check)
{
	AUTO_PROCESS_LIST struct process_list list = { 0 };
	bool found = false;
	struct error err;

	check->report.area = AREA_PROCESSES;
	if (check->policy && report_degraded(check, &err) < 0)
		add_warning(check, "%s", err.text);
	if (process_list_read(&list, &err) < 0) {
		add_warning(check, "%s", err.text);
		return;
	}
	for (size_t first = 0, end = 0; first < list.count; first = end) {
		while (end < list.count && list.items[end].uid == list.items[first].uid)
			end++;
		found |= check_owner(check, list.items + first, end - first);
	}
	if (check->policy && !found)
		add_ok(check, "no matched account has a process outside a sandbox");
	check_hub(check, &list);
}
