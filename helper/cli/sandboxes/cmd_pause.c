/* sandlock pause and sandlock resume: hold a sandbox's processes, and let them go on. */
#include "cli/sandboxes/action.h"

static void perform(struct inventory *inventory, void *request)
{
	action_request(inventory, *(const enum wire_type *)request, NULL);
}

static void tell(const struct target *target, struct result *result, void *request)
{
	(void)target;
	result_say(result, *(const enum wire_type *)request == WIRE_PAUSE ? "paused" : "resumed");
}

static int send_request(struct cli *cli, int argc, char **argv, enum wire_type request)
{
	static const struct action action = { INVENTORY_CHANGE, .for_managers = true,
					      .perform = perform, .tell = tell };
	struct selection selection = { 0 };

	selection_option(&selection, cli, argc, argv, NULL, NULL);
	return action_run(cli, &selection, &action, &request);
}

static int pause_main(struct cli *cli, int argc, char **argv)
{
	return send_request(cli, argc, argv, WIRE_PAUSE);
}

static int resume_main(struct cli *cli, int argc, char **argv)
{
	return send_request(cli, argc, argv, WIRE_RESUME);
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
