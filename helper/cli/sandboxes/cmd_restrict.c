/* sandlock restrict: lowers the budget of a running sandbox. */
#include "cli/common/flags.h"
#include "cli/sandboxes/action.h"

enum {
	OPTION_FORCE = SELECTION_NEXT_OPTION,
	OPTION_RESET
};

/* The spellings and bounds are those of the policy. */
static int64_t parse_limit(const struct cli *cli, enum setting_id id, const char *text)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	spec_init(&spec, SPEC_RUN);
	if (settings_set_flag(&spec.settings, id, text, &err) < 0)
		cli_usage_error(cli, "%s", err.text);
	if (!spec_limited(&spec, id))
		cli_usage_error(cli, "%s of %s means no limit, and restrict never raises a limit",
				setting_name(id), text);
	return spec_number(&spec, id);
}

static void parse(struct cli *cli, int argc, char **argv, struct selection *selection,
		  struct restrict_request *request)
{
	static const struct option options[] = { { "max-memory", required_argument, NULL, 'm' },
						 { "max-processes", required_argument, NULL, 'P' },
						 { "max-cpu", required_argument, NULL, 'c' },
						 { "force", no_argument, NULL, OPTION_FORCE },
						 { "reset", no_argument, NULL, OPTION_RESET },
						 SELECTION_OPTIONS,
						 { 0 } };
	bool asks = false;
	int option;

	while ((option = selection_option(selection, cli, argc, argv, "m:P:c:", options)) != -1) {
		if (option == 'm')
			request->budget.memory = parse_limit(cli, SET_MAX_MEMORY, optarg);
		else if (option == 'P')
			request->budget.processes = parse_limit(cli, SET_MAX_PROCESSES, optarg);
		else if (option == 'c')
			request->budget.cpu = parse_limit(cli, SET_MAX_CPU, optarg);
		request->force |= option == OPTION_FORCE;
		request->reset |= option == OPTION_RESET;
		asks = asks || option != OPTION_FORCE;
	}
	if (!asks)
		cli_usage_error(cli, "give --max-memory, --max-processes, --max-cpu or --reset");
}

static void perform(struct inventory *inventory, void *request)
{
	action_request(inventory, WIRE_RESTRICT, request);
}

static void tell(const struct target *target, struct result *result, void *context)
{
	const struct restrict_request *request = context;

	result_say(result, "%s%s", request->reset ? "reset" : "restricted",
		   target->report ? " to " : "");
	if (target->report)
		result_add_budget(result, target->report);
}

static int restrict_main(struct cli *cli, int argc, char **argv)
{
	static const struct action action = { INVENTORY_CHANGE, .perform = perform, .tell = tell };
	struct restrict_request request = { .budget = BUDGET_UNLIMITED };
	struct selection selection = { 0 };

	parse(cli, argc, argv, &selection, &request);
	return action_run(cli, &selection, &action, &request);
}

const struct command command_restrict = {
	.name = "restrict",
	.summary = "Lower the memory, processes or CPU of a running sandbox",
	.arguments = SELECTION_USAGE " [-m SIZE] [-P N] [-c PERCENT] [--force] [--reset]",
	.help = "  -m, --max-memory SIZE\n"
		"  -P, --max-processes N\n"
		"  -c, --max-cpu PERCENT\n"
		"                 the new limits; they hold until the sandbox ends\n"
		"  --force        even below what is in use, which kills for memory\n"
		"  --reset        root: go back to the policy's limits first\n" SELECTION_HELP,
	.reports = true,
	.main = restrict_main,
};
