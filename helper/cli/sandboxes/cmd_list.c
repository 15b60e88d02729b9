/* sandlock list: every sandbox, with its use against its limits. */
#include "cli/inventory/selection.h"
#include "cli/render/describe.h"

static void print_json(const struct inventory *inventory)
{
	json_object *list = json_object_new_array();

	FOR_EACH_TARGET(target, inventory)
		json_object_array_add(list, describe_summary(target));
	cli_print_json(list);
}

/* Each supervisor is asked before its account is looked up, so that the two waits overlap. */
static void query_at_once(struct target *target, void *context)
{
	(void)context;
	ask_for_report(target, false, QUERY_SHORT_TIMEOUT);
}

static int list_main(struct cli *cli, int argc, char **argv)
{
	AUTO_INVENTORY struct inventory inventory = { 0 };
	struct selection selection = { 0 };
	bool prometheus = false;
	struct error err;

	selection_parse(&selection, cli, argc, argv,
			CLI_FLAGS({ "prometheus", .given = &prometheus }));
	if (prometheus && cli->json)
		cli_usage_error(cli, "choose one of --json and --prometheus");
	if (inventory_open(&inventory, cli, INVENTORY_LOOK, &err) < 0)
		return cli_fail(&err);
	inventory.on_socket = query_at_once;
	selection.with_restricted = !prometheus;
	if (selection_find_visible(&selection, &inventory, &err) < 0)
		return cli_fail(&err);
	ask_collect_reports(&inventory);
	inventory_mark_stale(&inventory);
	if (prometheus)
		describe_prometheus(&inventory);
	else if (cli->json)
		print_json(&inventory);
	else if (inventory.count == 0)
		puts("No sandboxes.");
	else if (describe_list(&inventory, &err) < 0)
		return cli_fail(&err);
	return EXIT_SUCCESS;
}

const struct command command_list = {
	.name = "list",
	.summary = "List the sandboxes, with their use against their limits",
	.arguments = SELECTION_USAGE " [--json | --prometheus]",
	.help = SELECTION_HELP
	"  --prometheus   print metrics for node_exporter's textfile collector\n",
	.reports = true,
	.main = list_main,
};
