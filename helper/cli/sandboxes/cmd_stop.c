/* sandlock stop: ends the processes of a sandbox, or of some of its logins. Workspaces stay. */
#include <string.h>

#include "cli/action/action.h"
#include "cli/action/stop.h"

enum {
	OPTION_OTHERS = SELECTION_NEXT_OPTION,
	OPTION_STALE
};

static void perform(struct action *action)
{
	stop_all(action->inventory, WIRE_STOP, action->request.scope);
	FOR_EACH_TARGET(target, action->inventory)
		if (!action->inventory->dry_run &&
		    strcmp(target->outcome.reason, REASON_SUPERVISOR_DIED) == 0)
			action_log("stop", target->account.name, target->address.name,
				   "scope=all reason=" REASON_SUPERVISOR_DIED);
}

static void tell(const struct action *action, const struct target *target, struct result *result)
{
	const struct outcome *outcome = &target->outcome;
	bool forced = strcmp(outcome->reason, REASON_SUPERVISOR_KILLED) == 0;

	if (action->request.scope != STOP_ALL && !outcome->reason[0])
		return;
	cli_add_bool(result->json, "forced", forced);
	if (forced) {
		result_say(result, "%sstopped by force, as its supervisor did not answer",
			   result->dry_run ? "would be " : "");
		return;
	}
	if (target->state == TARGET_STOPPED && !result->dry_run)
		result_say(result, "stopped: ");
	result_add_outcome(result, outcome);
}

static int stop_main(struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = { { "others", no_argument, NULL, OPTION_OTHERS },
						 { "stale", no_argument, NULL, OPTION_STALE },
						 DRY_RUN_OPTION,
						 SELECTION_OPTIONS,
						 { 0 } };
	struct action action = { INVENTORY_CHANGE, .nothing = "Nothing to stop.",
				 .perform = perform, .tell = tell };
	enum stop_scope scope = STOP_ALL;
	int option;

	while ((option = selection_option(&action.selection, cli, argc, argv, NULL, options)) !=
	       -1) {
		if (scope != STOP_ALL)
			cli_usage_error(cli, "choose one of --others and --stale");
		scope = option == OPTION_OTHERS ? STOP_OTHERS : STOP_STALE;
	}
	/* From outside, "the others" would be every login. */
	if (scope == STOP_OTHERS && !tag_get(0, &(struct tag){ 0 }))
		cli_usage_error(cli,
				"--others spares the caller's login, and this is none; leave it "
				"out to stop them all");
	action.request.scope = scope;
	action.all_by_default = scope == STOP_STALE;
	return action_run(cli, &action);
}

const struct command command_stop = {
	.name = "stop",
	.summary = "End the processes of a sandbox, and keep its workspace",
	.arguments = SELECTION_USAGE " [--others | --stale] [--dry-run]",
	.help = "  --others       spare the caller's own login\n"
		"  --stale        only the logins whose walls are no longer the policy's;\n"
		"                 without NAME, in all of the caller's sandboxes\n" DRY_RUN_HELP
			SELECTION_HELP,
	.reports = true,
	.main = stop_main,
};
