/* sandlock restrict: lowers the budget of an account, or of a running sandbox. */
#include "cli/action/action.h"
#include "cli/common/show.h"
#include "cli/inventory/caller.h"
#include "cli/render/describe.h"

/* The spellings and bounds are those of the policy. */
static int64_t parse_limit(const struct cli *cli, enum setting_id id, const char *text)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	spec_init(&spec, SPEC_RUN);
	if (!text)
		return SETTING_OFF;
	if (settings_set_flag(&spec.settings, id, text, &err) < 0)
		cli_usage_error(cli, "%s", err.text);
	if (!spec_limited(&spec, id))
		cli_usage_error(cli, "%s of %s means no limit, and restrict never raises a limit",
				setting_name(id), text);
	return spec_number(&spec, id);
}

static bool raises(int64_t wanted, int64_t current)
{
	return wanted != SETTING_OFF && !limit_covers(current, wanted);
}

static int change(const struct action *action, struct target *target, struct error *err)
{
	struct overrides *overrides = &target->overrides;
	const struct restrict_request *request = &action->request.restriction;
	bool had_some = overrides->restriction_count > 0;
	struct budget current;
	struct terms terms;
	int confined;

	if (request->reset)
		overrides->restriction_count = 0;
	if (budget_equal(request->budget, BUDGET_UNLIMITED))
		return had_some;
	confined = inventory_terms(action->inventory, target, &terms, NULL, err);
	if (confined <= 0)
		return confined < 0 ? -1 : fail(err, "the policy does not confine it");
	if (request->budget.processes != SETTING_OFF &&
	    budget_equal(terms_budget(&terms), BUDGET_UNLIMITED))
		return fail(err, "max_processes cannot be set: the policy gives it no budget, so "
				 "its forks are not counted");
	current = budget_lower(terms_budget(&terms), overrides_budget(overrides, clock_unix()));
	if (raises(request->budget.memory, current.memory) ||
	    raises(request->budget.processes, current.processes) ||
	    raises(request->budget.cpu, current.cpu))
		return fail(err, "a limit is lower already, and restrict never raises a limit");
	return overrides_restrict(overrides, request->budget, request->seconds, clock_unix(),
				  request->by, err) < 0
		       ? -1
		       : 1;
}

static void log_change(const struct action *action, const struct target *target)
{
	const struct restrict_request *request = &action->request.restriction;

	action_log(request->reset ? "reset" : "restrict", target->account.name, "", "%s",
		   overrides_log_restriction(&request->budget, request->seconds).text);
}

static void perform(struct action *action)
{
	if (action->request.restriction.seconds &&
	    (action->selection.all || action->selection.group))
		inventory_drop_runs(action->inventory);
	override_perform(action, &(struct override_change){ WIRE_RESTRICT, change, log_change });
}

static void tell(const struct action *action, const struct target *target, struct result *result)
{
	const struct restrict_request *request = &action->request.restriction;
	const struct overrides *overrides = &target->overrides;
	const struct restriction *last;

	if (!target->done)
		return;
	result_say(result, "%s%s", request->reset ? "reset" : "restricted",
		   target->report ? " to " : "");
	if (target->report)
		result_add_budget(result, target->report);
	if (!overrides->restriction_count)
		return;
	last = &overrides->restrictions[overrides->restriction_count - 1];
	/* The last one is somebody else's if this one ends with the sandbox. */
	if (last->by != request->by || (last->until == NEVER) != !request->seconds)
		return;
	result_say(result, " until %s", overrides_end_text(last).text);
	overrides_add_json(result->json, overrides);
}

static struct action restrict_parse(struct cli *cli, int argc, char **argv)
{
	struct action action = { INVENTORY_CHANGE, .for_deputy = true,
				 .request.restriction.by = caller_uid(), .perform = perform,
				 .tell = tell };
	struct restrict_request *request = &action.request.restriction;
	struct selection *selection = &action.selection;
	const char *memory = NULL, *processes = NULL, *cpu = NULL, *duration = NULL;
	bool force = false, reset = false;

	selection_parse(selection, cli, argc, argv,
			CLI_FLAGS({ "max-memory", .value = &memory, .letter = 'm' },
				  { "max-processes", .value = &processes, .letter = 'P' },
				  { "max-cpu", .value = &cpu, .letter = 'c' },
				  { "force", .given = &force }, { "reset", .given = &reset },
				  { "for", .value = &duration }));
	request->budget.memory = parse_limit(cli, SET_MAX_MEMORY, memory);
	request->budget.processes = parse_limit(cli, SET_MAX_PROCESSES, processes);
	request->budget.cpu = parse_limit(cli, SET_MAX_CPU, cpu);
	request->force = force;
	request->reset = reset;
	request->seconds = duration ? override_parse_duration(cli, duration) : 0;
	if (budget_equal(request->budget, BUDGET_UNLIMITED) &&
	    (request->seconds || !request->reset))
		cli_usage_error(cli, "give --max-memory, --max-processes, --max-cpu or --reset");
	/* Without root, only a running sandbox can be changed, and a group means those that run. */
	selection->with_absent = request->seconds || selection->name || geteuid() == 0;
	selection->with_restricted = budget_equal(request->budget, BUDGET_UNLIMITED);
	return action;
}

const struct command command_restrict = {
	.name = "restrict",
	.summary = "Lower the memory, processes or CPU of a sandbox",
	.arguments = SELECTION_USAGE
	" [-m SIZE] [-P N] [-c PERCENT] [--for DURATION] [--force] [--reset]",
	.help = "  -m, --max-memory SIZE\n"
		"  -P, --max-processes N\n"
		"  -c, --max-cpu PERCENT\n"
		"                 the new limits; those of root and managers hold until --reset,\n"
		"                 and an account's own until its sandbox ends\n"
		"  --for DURATION\n"
		"                 root, managers: they hold only that long\n"
		"  --force        even below what is in use, which kills for memory\n"
		"  --reset        root, managers: go back to the policy's limits "
		"first\n" SELECTION_HELP,
	.reports = true,
	.parse = restrict_parse,
};
