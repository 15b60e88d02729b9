/* sandlock extend: moves the not_after of accounts. */
#include "cli/action/action.h"
#include "cli/inventory/caller.h"
#include "cli/render/describe.h"
#include "lib/spec/units.h"

static int change(const struct action *action, struct target *target, struct error *err)
{
	struct overrides *overrides = &target->overrides;
	const struct extend_request *request = &action->request.extend;
	AUTO_FREE struct timeline *timeline = NULL;
	struct terms terms = { 0 };

	/* Root needs no policy to take them all away. */
	if (((!request->reset || request->at || request->by) &&
	     inventory_timeline(action->inventory, target, &terms, &timeline, err) < 0) ||
	    overrides_extend(overrides, timeline,
			     overrides_deadline_in(timeline ? timeline->phases : NULL,
						   terms.of[SET_NOT_AFTER]),
			     request, clock_unix(), err) < 0)
		return -1;
	return 1;
}

static void log_change(const struct action *action, const struct target *target)
{
	action_log("extend", target->account.name, "", "%s",
		   overrides_log_extension(&target->overrides, &action->request.extend).text);
}

static void perform(struct action *action)
{
	inventory_drop_runs(action->inventory);
	override_perform(action, &(struct override_change){ WIRE_EXTEND, change, log_change });
}

static void tell(const struct action *action, const struct target *target, struct result *result)
{
	const struct extension *extension = overrides_last_extension(&target->overrides);
	const struct extend_request *request = &action->request.extend;

	if (request->reset && !request->at && extension)
		result_say(result,
			   "its extensions are taken away, except %u that you do not manage",
			   target->overrides.extension_count);
	else if (request->reset)
		result_say(result, "its not_after is the policy's again");
	else if (!extension)
		result_say(result, "extended");
	else
		result_say(result, "access ends at %s, %s later than the policy says",
			   units_time_text(extension->not_after + extension->seconds).text,
			   text_duration(extension->seconds).text);
	overrides_add_json(result->json, &target->overrides);
}

static struct action extend_parse(struct cli *cli, int argc, char **argv)
{
	struct action action = { INVENTORY_CHANGE,
				 .for_managers = true,
				 .for_deputy = true,
				 .selection.with_absent = true,
				 .request.extend.by = caller_uid(),
				 .perform = perform,
				 .tell = tell };
	struct extend_request *request = &action.request.extend;
	struct selection *selection = &action.selection;
	const char *at = NULL;
	bool reset = false;
	struct error err;

	selection_parse_options(selection, cli, argc, argv,
				CLI_FLAGS({ "reset", .given = &reset }, { "at", .value = &at }));
	request->reset = reset;
	if (at && units_time(at, &request->at, &err) < 0)
		cli_usage_error(cli, "%s", err.text);
	/* Without --reset, the last argument is the duration. */
	if (!request->reset && optind == argc)
		cli_usage_error(cli, "an argument is missing");
	selection_take_names(selection, cli, request->reset ? argc : argc - 1, argv);
	if (!selection->name && !selection_is_many(selection))
		cli_usage_error(cli, "name the account, and the duration");
	if (!request->reset)
		request->seconds = override_parse_duration(cli, argv[argc - 1]);
	return action;
}

const struct command command_extend = {
	.name = "extend",
	.summary = "Give accounts more time before their not_after",
	.arguments = "(NAME... | --group G | --all) (DURATION | --reset) [--at TIME]",
	.help = "  --reset        take the extensions away\n"
		"  --at TIME      the not_after that holds at this time, not the next to end "
		"access\n" SELECTION_HELP,
	.reports = true,
	.parse = extend_parse,
};
