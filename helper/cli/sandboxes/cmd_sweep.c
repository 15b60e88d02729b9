/* sandlock sweep: applies deadlines now, and clears what a crash left. */
#include <inttypes.h>
#include <string.h>

#include "cli/sandboxes/action.h"
#include "cli/sandboxes/stop.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/protocol/log_value.h"

struct lock_sweep {
	const struct cli *cli;
	json_object *results;
};

static void perform(struct inventory *inventory, void *context)
{
	(void)context;
	stop_all(inventory, WIRE_SWEEP, STOP_ALL);
}

static const char *action_of(const struct outcome *outcome)
{
	if (strcmp(outcome->reason, REASON_SUPERVISOR_DIED) == 0)
		return "cleared";
	if (strcmp(outcome->reason, "max_lifetime") == 0)
		return "retired";
	return outcome->whole ? "stopped" : "trimmed";
}

static void tell(const struct target *target, struct result *result, void *context)
{
	const struct outcome *outcome = &target->outcome;

	(void)context;
	if (!outcome->reason[0])
		return;
	result_say(result, "%s (%s): ", action_of(outcome), outcome->reason);
	json_object_object_add(result->json, "action", cli_json_text(action_of(outcome)));
	json_object_object_add(result->json, "reason", cli_json_text(outcome->reason));
	result_add_outcome(result, outcome);
	action_log("sweep", target->account.name, target->address.name,
		   "action=%s reason=%s logins=%" PRIu32 " processes=%" PRIu32, action_of(outcome),
		   log_value(outcome->reason).text, outcome->logins, outcome->processes);
}

static int clear_lock(const struct address *address, void *context, struct error *err)
{
	const struct lock_sweep *sweep = context;
	struct result result = { .line = "cleared" };
	char path[sizeof(address->socket.sun_path) + 8];

	(void)err;
	if (!stop_clear_lock(address))
		return 0;
	text_format(path, sizeof(path), "%s.lock", address->socket.sun_path);
	result.json = json_object_new_object();
	json_object_object_add(result.json, "action", cli_json_text("cleared"));
	json_object_object_add(result.json, "file", cli_json_text(path));
	action_report(sweep->cli, sweep->results, path, &result);
	log_system(LOG_NOTICE, "event=sweep by_uid=%u action=cleared file=%s", getuid(),
		   log_value(path).text);
	return 0;
}

static int clear_leftovers(struct inventory *inventory, const struct selection *selection,
			   json_object *results, void *context, struct error *err)
{
	struct lock_sweep sweep = { inventory->cli, results };

	(void)context;
	if (selection->name || selection->group)
		return 0;
	if (workspace_clear_deleted(inventory->state_dir, err) < 0)
		return -1;
	return inventory_scan(inventory, ".lock", clear_lock, &sweep, err);
}

static int sweep_main(struct cli *cli, int argc, char **argv)
{
	static const struct action action = {
		INVENTORY_CHANGE,   .all_by_default = true, .nothing = "Nothing to sweep.",
		.perform = perform, .tell = tell,	    .finish = clear_leftovers
	};
	struct selection selection = { 0 };

	selection_option(&selection, cli, argc, argv, NULL, NULL);
	return action_run(cli, &selection, &action, NULL);
}

const struct command command_sweep = {
	.name = "sweep",
	.summary = "Apply deadlines now, and clear what a crash left",
	.arguments = SELECTION_USAGE,
	.help = SELECTION_HELP,
	.reports = true,
	.main = sweep_main,
};
