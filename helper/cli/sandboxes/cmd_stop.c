/* sandlock stop: ends the processes of a sandbox, or of some of its logins. Workspaces stay. */
#include <string.h>

#include "cli/action/action.h"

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

static struct action stop_parse(struct cli *cli, int argc, char **argv)
{
	struct action action = { INVENTORY_CHANGE, .nothing = "Nothing to stop.",
				 .perform = perform, .tell = tell };
	bool others = false, stale = false;
	int scopes = 0;

	selection_parse(&action.selection, cli, argc, argv,
			CLI_FLAGS({ "others", .given = &others, .count = &scopes },
				  { "stale", .given = &stale, .count = &scopes },
				  { "dry-run", .given = &cli->dry_run }));
	if (scopes > 1)
		cli_usage_error(cli, "choose one of --others and --stale");
	/* From outside, "the others" would be every login. */
	if (others && !tag_get(0, &(struct tag){ 0 }))
		cli_usage_error(cli,
				"--others spares the caller's login, and this is none; leave it "
				"out to stop them all");
	action.request.scope = others ? STOP_OTHERS : stale ? STOP_STALE : STOP_ALL;
	action.all_by_default = stale;
	return action;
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
	.parse = stop_parse,
};
