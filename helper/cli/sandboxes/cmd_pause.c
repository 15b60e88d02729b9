/* sandlock pause and sandlock resume: hold a sandbox's processes, and let them go on. */
#include "cli/sandboxes/caller.h"
#include "cli/sandboxes/lasting.h"

static void perform_pause(struct inventory *inventory, void *context)
{
	struct error ignored;

	(void)context;
	/* Without it, the supervisor says what it cannot write. */
	if (geteuid() == 0)
		(void)!overrides_make_folder(inventory->state_dir, &ignored);
	action_request(inventory, WIRE_PAUSE, NULL);
}

static int change(const struct inventory *inventory, const struct target *target,
		  struct overrides *overrides, const void *request, struct error *err)
{
	bool was_paused = overrides->paused;

	(void)inventory, (void)target, (void)request, (void)err;
	overrides->paused = false;
	return was_paused;
}

static void log_change(const struct target *target, const void *request)
{
	(void)request;
	action_log("resume", target->account.name, "", "sandbox=none");
}

static void perform_resume(struct inventory *inventory, void *selection)
{
	struct resume_request request = { caller_uid() };

	lasting_perform(inventory,
			&(struct lasting_change){ WIRE_RESUME, &request, change, log_change });
	if (((const struct selection *)selection)->name)
		lasting_require_done(inventory);
}

static void tell_paused(const struct target *target, struct result *result, void *context)
{
	(void)target, (void)context;
	result_say(result, "paused");
}

static void tell_resumed(const struct target *target, struct result *result, void *context)
{
	(void)context;
	if (target->done)
		result_say(result, "resumed");
}

static int pause_main(struct cli *cli, int argc, char **argv)
{
	static const struct action action = { INVENTORY_CHANGE, .for_managers = true,
					      .perform = perform_pause, .tell = tell_paused };
	struct selection selection = { 0 };

	selection_option(&selection, cli, argc, argv, NULL, NULL);
	return action_run(cli, &selection, &action, NULL);
}

static int resume_main(struct cli *cli, int argc, char **argv)
{
	static const struct action action = { INVENTORY_CHANGE, .for_managers = true,
					      .perform = perform_resume, .tell = tell_resumed };
	struct selection selection = { .with_restricted = true };

	selection_option(&selection, cli, argc, argv, NULL, NULL);
	return action_run(cli, &selection, &action, &selection);
}

const struct command command_pause = {
	.name = "pause",
	.summary = "Freeze a sandbox without losing its work, and refuse its logins",
	.arguments = "NAME... | --group G | --all",
	.help = SELECTION_HELP,
	.reports = true,
	.main = pause_main,
};

const struct command command_resume = {
	.name = "resume",
	.summary = "Let a paused sandbox go on",
	.arguments = "NAME... | --group G | --all",
	.help = SELECTION_HELP,
	.reports = true,
	.main = resume_main,
};
