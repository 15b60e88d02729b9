/* sandlock sweep: applies deadlines now, and clears what a crash left. */
#include <inttypes.h>
#include <string.h>

#include "cli/action/action.h"
#include "lib/base/log.h"
#include "lib/base/rights.h"
#include "lib/base/text.h"
#include "lib/state/log_value.h"

static void perform(struct action *action)
{
	stop_all(action->inventory, WIRE_SWEEP, STOP_ALL);
}

static const char *action_of(const struct outcome *outcome)
{
	if (strcmp(outcome->reason, REASON_SUPERVISOR_DIED) == 0)
		return "cleared";
	if (strcmp(outcome->reason, "max_lifetime") == 0)
		return "retired";
	return outcome->whole ? "stopped" : "trimmed";
}

static void tell(const struct action *action, const struct target *target, struct result *result)
{
	const struct outcome *outcome = &target->outcome;

	(void)action;
	if (!outcome->reason[0])
		return;
	result_say(result, "%s (%s): ", action_of(outcome), outcome->reason);
	cli_add_text(result->json, "action", action_of(outcome));
	cli_add_text(result->json, "reason", outcome->reason);
	result_add_outcome(result, outcome);
	action_log("sweep", target->account.name, target->address.name,
		   "action=%s reason=%s logins=%" PRIu32 " processes=%" PRIu32, action_of(outcome),
		   log_value(outcome->reason).text, outcome->logins, outcome->processes);
}

/* Takes the lock beside a socket and so removes it. False if somebody holds it. */
static bool remove_lock(const struct address *address)
{
	struct address_lock lock = ADDRESS_LOCK_INIT;
	struct rights rights = address_rights(address);
	struct error err;
	bool taken = rights_borrow(&rights) == 0 && address_lock(&lock, address, 0, &err) == 0;

	address_unlock(&lock);
	return rights_return(&rights) == 0 && taken;
}

static int clear_lock(const struct address *address, void *action, struct error *err)
{
	struct result result = { .line = "cleared" };
	char path[sizeof(address->socket.sun_path) + 8];

	(void)err;
	if (!remove_lock(address))
		return 0;
	text_format(path, sizeof(path), "%s.lock", address->socket.sun_path);
	result.json = json_object_new_object();
	cli_add_text(result.json, "action", "cleared");
	cli_add_text(result.json, "file", path);
	action_report(action, path, &result);
	log_system(LOG_NOTICE, "event=sweep by_uid=%u action=cleared file=%s", getuid(),
		   log_value(path).text);
	return 0;
}

static int clear_leftovers(struct action *action, struct error *err)
{
	if (action->selection.name || action->selection.group)
		return 0;
	if (workspace_clear_deleted(action->inventory->state_dir, err) < 0)
		return -1;
	return inventory_scan(action->inventory, ".lock", clear_lock, action, err);
}

static struct action sweep_parse(struct cli *cli, int argc, char **argv)
{
	struct action action = {
		INVENTORY_CHANGE,   .all_by_default = true, .nothing = "Nothing to sweep.",
		.perform = perform, .tell = tell,	    .finish = clear_leftovers
	};

	selection_parse(&action.selection, cli, argc, argv, NULL);
	return action;
}

const struct command command_sweep = {
	.name = "sweep",
	.summary = "Apply deadlines now, and clear what a crash left",
	.arguments = SELECTION_USAGE,
	.help = SELECTION_HELP,
	.reports = true,
	.parse = sweep_parse,
};
