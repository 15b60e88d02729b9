/* sandlock status: one sandbox's use, limits, deadlines, processes and recent refusals. */
#include "cli/inventory/selection.h"
#include "cli/render/describe.h"

/* With only one supervisor to hear, nearly the whole second can go to it. */
#define SINGLE_TIMEOUT (850 * MSEC)

static void print_json(const struct inventory *inventory, bool many)
{
	json_object *json =
		many ? json_object_new_array() : describe_detail(inventory, inventory->targets);

	for (size_t i = 0; many && i < inventory->count; i++)
		json_object_array_add(json, describe_detail(inventory, &inventory->targets[i]));
	cli_print_json(json);
}

static int status(const struct cli *cli, struct selection *selection, struct error *err)
{
	AUTO_INVENTORY struct inventory inventory = { 0 };
	bool many = selection_is_many(selection);

	if (inventory_open(&inventory, cli, INVENTORY_LOOK, err) < 0 ||
	    selection_find(selection, &inventory, err) < 0)
		return -1;
	ask_status(&inventory, true, many ? QUERY_SHORT_TIMEOUT : SINGLE_TIMEOUT);
	if (!many && inventory.count == 0) {
		/* An account's files outlast its sandbox. */
		if (!cli->json && selection->is_account && !selection->lost_uid &&
		    quotas_print(selection->uid, err) < 0)
			return -1;
		return selection_fail_absent(selection, err);
	}
	inventory_mark_stale(&inventory);
	if (!cli->json)
		return describe_status(&inventory, err);
	print_json(&inventory, many);
	return 0;
}

static int status_main(struct cli *cli, int argc, char **argv)
{
	struct selection selection = { .with_restricted = true };
	struct error err;

	selection_parse(&selection, cli, argc, argv, NULL);
	return status(cli, &selection, &err) < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct command command_status = {
	.name = "status",
	.summary = "Show a sandbox's use, limits, processes and recent refusals",
	.arguments = SELECTION_USAGE,
	.help = SELECTION_HELP,
	.reports = true,
	.main = status_main,
};
