/* sandlock announce: shows a line on the terminals of accounts' logins. */
#include <pwd.h>

#include "cli/action/action.h"

static void perform(struct action *action)
{
	inventory_drop_runs(action->inventory);
	action_send(action->inventory, WIRE_ANNOUNCE, &action->request.announce);
	ask_collect(action->inventory);
}

static void tell(const struct action *action, const struct target *target, struct result *result)
{
	const struct outcome *outcome = &target->outcome;

	(void)action;
	if (outcome->terminals)
		result_say(result, "shown on %u terminal%s", outcome->terminals,
			   outcome->terminals == 1 ? "" : "s");
	else
		result_say(result, "not shown%s",
			   outcome->blocked ? "" : ", as it has no terminal");
	if (outcome->blocked)
		result_say(result, "; %u terminal%s blocked", outcome->blocked,
			   outcome->blocked == 1 ? " is" : "s are");
	cli_add_number(result->json, "terminals", outcome->terminals);
	cli_add_number(result->json, "blocked_terminals", outcome->blocked);
}

static struct action announce_parse(struct cli *cli, int argc, char **argv)
{
	struct action action = { INVENTORY_CHANGE, .for_managers = true, .perform = perform,
				 .tell = tell };
	struct selection *selection = &action.selection;
	const char *text;
	char shown[2 * ANNOUNCE_SIZE];

	selection_parse_options(selection, cli, argc, argv, NULL);
	text = optind < argc ? argv[argc - 1] : "";
	if (!text[0])
		cli_usage_error(cli, "give the text, in quotes");
	if (getpwnam(text))
		cli_usage_error(cli, "%s is an account; give the text after it, in quotes", text);
	if (strlen(text_escape(shown, sizeof(shown), text)) >= ANNOUNCE_SIZE)
		cli_usage_error(cli, "the text may have at most %d bytes", ANNOUNCE_SIZE - 1);
	text_format(action.request.announce.text, ANNOUNCE_SIZE, "%s", text);
	selection_take_names(selection, cli, argc - 1, argv);
	selection->all |= !selection->name && !selection->group;
	return action;
}

const struct command command_announce = {
	.name = "announce",
	.summary = "Show a line on the terminals of accounts; without NAME, of all",
	.arguments = SELECTION_USAGE " TEXT",
	.help = SELECTION_HELP,
	.reports = true,
	.parse = announce_parse,
};
