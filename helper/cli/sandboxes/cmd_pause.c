/* sandlock pause and sandlock resume: hold a sandbox's processes, and let them go on. */
#include "cli/action/action.h"
#include "cli/inventory/caller.h"

static void perform_pause(struct action *action)
{
	struct error ignored;

	/* If this fails, the supervisor reports that it cannot store the pause. */
	if (geteuid() == 0)
		(void)!overrides_make_folder(action->inventory->state_dir, &ignored);
	action_request(action->inventory, WIRE_PAUSE, NULL);
}

static int change(const struct action *action, struct target *target, struct error *err)
{
	bool was_paused = target->overrides.paused;

	(void)action, (void)err;
	target->overrides.paused = false;
	return was_paused;
}

static void log_change(const struct action *action, const struct target *target)
{
	(void)action;
	action_log("resume", target->account.name, "", "sandbox=none");
}

static void perform_resume(struct action *action)
{
	override_perform(action, &(struct override_change){ WIRE_RESUME, change, log_change });
}

static void tell_paused(const struct action *action, const struct target *target,
			struct result *result)
{
	(void)target, (void)action;
	result_say(result, "paused");
}

static void tell_resumed(const struct action *action, const struct target *target,
			 struct result *result)
{
	(void)action;
	if (target->done)
		result_say(result, "resumed");
}

static struct action pause_parse(struct cli *cli, int argc, char **argv)
{
	struct action action = { INVENTORY_CHANGE, .for_managers = true, .perform = perform_pause,
				 .tell = tell_paused };

	selection_parse(&action.selection, cli, argc, argv, NULL);
	return action;
}

static struct action resume_parse(struct cli *cli, int argc, char **argv)
{
	struct action action = { INVENTORY_CHANGE,
				 .for_managers = true,
				 .for_deputy = true,
				 .selection.with_restricted = true,
				 .request.resume.by = caller_uid(),
				 .perform = perform_resume,
				 .tell = tell_resumed };

	selection_parse(&action.selection, cli, argc, argv, NULL);
	return action;
}

const struct command command_pause = {
	.name = "pause",
	.summary = "Freeze a sandbox without losing its work, and refuse its logins",
	.arguments = "NAME... | --group G | --all",
	.help = SELECTION_HELP,
	.reports = true,
	.parse = pause_parse,
};

const struct command command_resume = {
	.name = "resume",
	.summary = "Let a paused sandbox go on",
	.arguments = "NAME... | --group G | --all",
	.help = SELECTION_HELP,
	.reports = true,
	.parse = resume_parse,
};
