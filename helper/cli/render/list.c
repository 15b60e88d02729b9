/* The tables of `list`: sandboxes, and the pools that they are in. */
#include <inttypes.h>

#include "cli/inventory/selection.h"
#include "cli/render/describe.h"
#include "cli/render/table.h"
#include "lib/spec/value.h"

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

static void add_cap(struct table *table, enum setting_id id, int64_t cap)
{
	table_cell(table, NULL, "%s", cap == SETTING_OFF ? "-" : value_number_text(id, cap).text);
}

static void add_figures(struct table *table, const struct report *report)
{
	const struct budget *budget = &report->budget;

	table_use_cell(table, SET_MAX_LOGINS, report->logins, report->terms.of[SET_MAX_LOGINS]);
	table_use_cell(table, SET_MAX_PROCESSES, report->processes, budget->processes);
	table_use_cell(table, SET_MAX_MEMORY, report->memory, budget->memory);
	table_cell(table, NULL, "%s", table_cpu_time(report->cpu).text);
	add_cap(table, SET_MAX_CPU, budget->cpu);
	table_cell(table, NULL, "%s", table_age(time(NULL) - report->started).text);
}

static int print_pools(const struct inventory *inventory, struct error *err)
{
	static const char *const headings[] = { "POOL",	     ">SANDBOXES", ">TASKS",  ">MEMORY",
						">CPU-TIME", ">MAX-CPU",   ">WEIGHT", NULL };
	size_t count;
	AUTO_FREE struct pool_use *pools = pools_gather(inventory, &count);
	struct table table;

	if (count == 0)
		return 0;
	table_start(&table, headings);
	for (const struct pool_use *pool = pools; pool < pools + count; pool++) {
		table_row(&table);
		table_cell(&table, NULL, "%s", pool->id.pool);
		table_cell(&table, NULL, "%" PRId64, pool->sandboxes);
		table_use_cell(&table, SET_MAX_TASKS, pool->tasks, pool->max_tasks);
		table_use_cell(&table, SET_MAX_MEMORY, pool->memory, pool->max_memory);
		table_cell(&table, NULL, "%s", table_cpu_time(pool->cpu_usec * 1000).text);
		add_cap(&table, SET_MAX_CPU, pool->max_cpu);
		add_cap(&table, SET_WEIGHT, pool->weight);
	}
	putchar('\n');
	return table_print(&table, stdout, err);
}

int describe_list(const struct inventory *inventory, struct error *err)
{
	static const char *const headings[] = { "NAME",	   "STATE",	">LOGINS",  ">PROCS",
						">MEMORY", ">CPU-TIME", ">MAX-CPU", ">AGE",
						"NOTES",   NULL };
	struct table table;

	table_start(&table, headings);
	FOR_EACH_TARGET(target, inventory) {
		table_sandbox_row(&table, target);
		if (target->report)
			add_figures(&table, target->report);
		for (size_t i = 0; !target->report && i < FIGURE_COLUMNS; i++)
			table_cell(&table, NULL, "-");
		add_notes(&table, target);
	}
	return table_print(&table, stdout, err) < 0 ? -1 : print_pools(inventory, err);
}
