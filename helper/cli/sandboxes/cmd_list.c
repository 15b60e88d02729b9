/* sandlock list: every sandbox, with its use against its limits. */
#include <string.h>

#include "cli/sandboxes/describe.h"
#include "cli/sandboxes/pools.h"
#include "cli/sandboxes/query.h"
#include "cli/sandboxes/selection.h"
#include "cli/sandboxes/table.h"
#include "lib/spec/value.h"

#define OPTION_PROMETHEUS SELECTION_NEXT_OPTION
#define FIGURE_COLUMNS 6

static void add_notes(struct table *table, const struct target *target)
{
	const struct report *report = target->report;
	bool stale = report && report->stale_processes;
	bool degraded = target_is_degraded(target);
	char notes[64];

	text_format(notes, sizeof(notes), "%s%s%s%s%s%s", stale ? ",stale" : "",
		    degraded ? ",degraded" : "", target_is_restricted(target) ? ",restricted" : "",
		    !report && target->overrides.paused ? ",paused" : "",
		    report && !report->terms.of[SET_ENFORCE] ? ",not-enforced" : "",
		    target->workspace_count ? ",workspace" : "");
	table_cell(table, stale || degraded ? "brown" : NULL, "%s", notes[0] ? notes + 1 : "-");
}

static void add_figures(struct table *table, const struct report *report)
{
	const struct budget *budget = &report->budget;

	table_use_cell(table, SET_MAX_LOGINS, report->logins, report->terms.of[SET_MAX_LOGINS]);
	table_use_cell(table, SET_MAX_PROCESSES, report->processes, budget->processes);
	table_use_cell(table, SET_MAX_MEMORY, report->memory, budget->memory);
	table_cell(table, NULL, "%s", table_cpu_time(report->cpu).text);
	table_cell(table, NULL, "%s",
		   budget->cpu == SETTING_OFF ? "-"
					      : value_number_text(SET_MAX_CPU, budget->cpu).text);
	table_cell(table, NULL, "%s", table_age(time(NULL) - report->started).text);
}

static int print_table(const struct inventory *inventory, struct error *err)
{
	static const char *const headings[] = { "NAME",	   "STATE",	">LOGINS",  ">PROCS",
						">MEMORY", ">CPU-TIME", ">MAX-CPU", ">AGE",
						"NOTES",   NULL };
	struct table table;

	table_start(&table, headings);
	for (struct target *target = inventory->targets; target != inventory_end(inventory);
	     target++) {
		table_sandbox_row(&table, target);
		if (target->report)
			add_figures(&table, target->report);
		for (size_t i = 0; !target->report && i < FIGURE_COLUMNS; i++)
			table_cell(&table, NULL, "-");
		add_notes(&table, target);
	}
	return table_print(&table, stdout, err);
}

static void print_json(const struct inventory *inventory)
{
	json_object *list = json_object_new_array();

	for (struct target *target = inventory->targets; target != inventory_end(inventory);
	     target++)
		json_object_array_add(list, describe_summary(target));
	cli_print_json(list);
}

/* The supervisors then work, and a hung one's time runs, while the accounts are looked up. */
static void query_at_once(struct target *target, void *context)
{
	(void)context;
	query_for_report(target, false, QUERY_SHORT_TIMEOUT);
}

static int list_main(struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		SELECTION_OPTIONS, { "prometheus", no_argument, NULL, OPTION_PROMETHEUS }, { 0 }
	};
	AUTO_INVENTORY struct inventory inventory = { 0 };
	struct selection selection = { 0 };
	bool prometheus = false;
	struct error err;

	while (selection_option(&selection, cli, argc, argv, NULL, options) != -1)
		prometheus = true;
	if (prometheus && cli->json)
		cli_usage_error(cli, "choose one of --json and --prometheus");
	if (inventory_open(&inventory, cli, INVENTORY_LOOK, &err) < 0)
		return cli_fail(&err);
	inventory.on_socket = query_at_once;
	selection.with_restricted = !prometheus;
	if (selection_find_visible(&selection, &inventory, &err) < 0)
		return cli_fail(&err);
	query_collect_reports(&inventory);
	inventory_mark_stale(&inventory);
	if (prometheus)
		describe_prometheus(&inventory);
	else if (cli->json)
		print_json(&inventory);
	else if (inventory.count == 0)
		puts("No sandboxes.");
	else if (print_table(&inventory, &err) < 0 || pools_print_table(&inventory, &err) < 0)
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
