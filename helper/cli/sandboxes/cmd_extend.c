/* sandlock extend: moves the not_after of accounts. */
#include "cli/sandboxes/caller.h"
#include "cli/sandboxes/lasting.h"
#include "cli/sandboxes/show_overrides.h"
#include "lib/spec/units.h"

enum {
	OPTION_RESET = SELECTION_NEXT_OPTION,
	OPTION_AT
};

static int change(const struct inventory *inventory, const struct target *target,
		  struct overrides *overrides, const void *data, struct error *err)
{
	const struct extend_request *request = data;
	AUTO_FREE struct timeline *timeline = NULL;
	struct terms terms = { 0 };

	/* Root needs no policy to take them all away. */
	if (((!request->reset || request->at || request->by) &&
	     inventory_timeline(inventory, target, &terms, &timeline, err) < 0) ||
	    overrides_extend(overrides, timeline,
			     overrides_deadline_in(timeline ? timeline->phases : NULL,
						   terms.of[SET_NOT_AFTER]),
			     request, clock_unix(), err) < 0)
		return -1;
	return 1;
}

static void log_change(const struct target *target, const void *request)
{
	action_log("extend", target->account.name, "", "%s",
		   overrides_log_extension(&target->overrides, request).text);
}

static void perform(struct inventory *inventory, void *request)
{
	inventory_drop_runs(inventory);
	lasting_perform(inventory,
			&(struct lasting_change){ WIRE_EXTEND, request, change, log_change });
}

static void tell(const struct target *target, struct result *result, void *context)
{
	const struct extension *extension = overrides_last_extension(&target->overrides);
	const struct extend_request *request = context;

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

static int extend_main(struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = { { "reset", no_argument, NULL, OPTION_RESET },
						 { "at", required_argument, NULL, OPTION_AT },
						 SELECTION_OPTIONS,
						 { 0 } };
	static const struct action action = { INVENTORY_CHANGE, .for_managers = true,
					      .perform = perform, .tell = tell };
	struct selection selection = { .with_absent = true, .takes_last = true };
	struct extend_request request = { .by = caller_uid() };
	struct error err;
	int option;

	while ((option = selection_option(&selection, cli, argc, argv, NULL, options)) != -1) {
		if (option == OPTION_AT && units_time(optarg, &request.at, &err) < 0)
			cli_usage_error(cli, "%s", err.text);
		request.reset |= option == OPTION_RESET;
		selection.takes_last = !request.reset;
	}
	if (!selection.name && !selection_is_many(&selection))
		cli_usage_error(cli, "name the account, and the duration");
	if (!request.reset)
		request.seconds = lasting_parse_duration(cli, selection.last);
	return action_run(cli, &selection, &action, &request);
}

const struct command command_extend = {
	.name = "extend",
	.summary = "Give accounts more time before their not_after",
	.arguments = "(NAME... | --group G | --all) (DURATION | --reset) [--at TIME]",
	.help = "  --reset        take the extensions away\n"
		"  --at TIME      the not_after that holds at this time, not the next to end "
		"access\n" SELECTION_HELP,
	.reports = true,
	.main = extend_main,
};
