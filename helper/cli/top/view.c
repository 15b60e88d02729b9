/* One frame of `top`. */
#include "cli/top/view.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cli/render/describe.h"
#include "cli/render/table.h"

/* The room that the columns other than the three bars take, with names of a usual length. */
#define FIGURES_WIDTH 90
/* Below this the logins make way, and so do the rates unless they give the order. */
#define WIDE 105
#define RECENT 3600
#define NARROWEST_BAR 4
#define WIDEST_BAR 20

enum sort {
	SORT_CPU,
	SORT_MEMORY,
	SORT_PROCESSES,
	SORT_LOGINS,
	SORT_READ,
	SORT_WRITE,
	SORT_NAME
};

/* The key of each is its first letter. */
static const char *const sort_names[] = { "cpu",  "memory", "processes", "logins",
					  "read", "write",  "name" };

bool top_sort_by_name(struct top_view *view, const char *name)
{
	return top_sort_by_key(view, name[0]) && strcmp(sort_names[view->sort], name) == 0;
}

bool top_sort_by_key(struct top_view *view, int key)
{
	for (size_t i = 0; i < ARRAY_SIZE(sort_names); i++) {
		if (sort_names[i][0] == key) {
			view->sort = i;
			return true;
		}
	}
	return false;
}

/* A sandbox that does not answer comes first: among 300 it would otherwise never be seen. */
static int64_t weight(const struct target *target, enum sort sort)
{
	const struct report *report = target->report;

	if (sort == SORT_NAME || !report)
		return sort == SORT_NAME ? 0 : INT64_MAX;
	return ((const int64_t[]){ target->rates.cpu, report->memory, report->processes,
				   report->logins, target->rates.read,
				   target->rates.written })[sort];
}

static int compare(const void *one, const void *other, void *context)
{
	const struct top_view *view = context;
	int64_t a = weight(one, view->sort), b = weight(other, view->sort);
	int order = a == b ? target_compare_names(one, other) : a > b ? -1 : 1;

	if (!order && view->past)
		order = strverscmp(((const struct target *)one)->host,
				   ((const struct target *)other)->host);
	return view->reverse ? -order : order;
}

void top_sort(struct inventory *inventory, const struct top_view *view)
{
	if (inventory->count > 1)
		qsort_r(inventory->targets, inventory->count, sizeof(inventory->targets[0]),
			compare, (void *)view);
}

/* Any use at all shows, and a bar is full only at the limit. */
static void add_gauge(struct table *table, enum setting_id id, int64_t use, int64_t limit,
		      int width)
{
	char bar[WIDEST_BAR + 1] = "";

	if (limit > 0) {
		int filled = use >= limit ? width : (int)((double)use / (double)limit * width);

		memset(bar, '.', (size_t)width);
		memset(bar, '#', (size_t)MAX(filled, use > 0));
	}
	table_use_cell(table, id, use, limit);
	table_cell(table, table_pressure(use, limit), "%s", bar);
}

int64_t top_recent_kills(const struct report *report)
{
	int64_t kills = 0;

	for (const struct limit_event *e = report->events; e < report->events + report->event_count;
	     e++)
		if (strcmp(e->action, "killed") == 0 && e->time > time(NULL) - RECENT)
			kills += e->count;
	return kills;
}

static void add_row(struct table *table, const struct target *target, int width)
{
	const struct report *report = target->report;
	bool known = target->rates.read != SETTING_OFF;

	table_sandbox_row(table, target);
	if (!report)
		return;
	table_cell(table, NULL, "%s", target->host ? target->host : "");
	table_cell(table, NULL, known ? "%" PRIu32 : "-", report->logins);
	add_gauge(table, SET_MAX_CPU, target->rates.cpu, report->budget.cpu, width);
	add_gauge(table, SET_MAX_MEMORY, report->memory, report->budget.memory, width);
	add_gauge(table, SET_MAX_PROCESSES, report->processes, report->budget.processes, width);
	table_cell(table, NULL, "%s", known ? text_size(target->rates.read).text : "-");
	table_cell(table, NULL, "%s", known ? text_size(target->rates.written).text : "-");
	table_cell(table, top_recent_kills(report) ? "red" : NULL, "%" PRId64,
		   top_recent_kills(report));
	table_cell(table, NULL, "%s", report->listed_count ? report->listed[0].command : "-");
}

static void print_totals(const struct inventory *inventory, const struct top_view *view, FILE *out)
{
	uint64_t processes = 0;
	double memory = 0, cpu = 0;

	FOR_EACH_TARGET(target, inventory) {
		if (!target->report)
			continue;
		processes += target->report->processes;
		memory += (double)target->report->memory;
		cpu += (double)target->rates.cpu;
	}
	if (!view->past)
		(void)fprintf(out, "Host: memory: %s of %s, CPU: %d%% of %d%%\n",
			      text_size(view->host.memory).text,
			      text_size(view->host.memory_size).text, view->host.cpu,
			      100 * view->host.cores);
	(void)fprintf(out,
		      "Sandboxes: %zu, processes: %" PRIu64 ", memory: %s, CPU: %.0f%%; by %s%s\n",
		      inventory->count, processes, text_size((int64_t)MIN(memory, 0x1p62)).text,
		      cpu, sort_names[view->sort], view->reverse ? ", reversed" : "");
}

int top_print(const struct inventory *inventory, const struct top_view *view, FILE *out,
	      struct error *err)
{
	int width = MIN(MAX((view->columns - FIGURES_WIDTH) / 3, NARROWEST_BAR), WIDEST_BAR);
	bool rates = view->columns >= WIDE || view->sort == SORT_READ || view->sort == SORT_WRITE;
	const char *const headings[] = { "NAME",
					 "STATE",
					 view->with_hosts ? "HOST" : "?",
					 view->columns >= WIDE ? ">LOGINS" : "?",
					 ">CPU",
					 " ",
					 ">MEMORY",
					 " ",
					 ">PROCS",
					 " ",
					 rates ? ">READ/s" : "?",
					 rates ? ">WRITE/s" : "?",
					 ">KILLS",
					 "COMMAND",
					 NULL };
	struct table table;

	print_totals(inventory, view, out);
	for (size_t i = 0; i < view->pool_count; i++)
		describe_pool_line(&view->pools[i], out);
	if (view->first >= inventory->count)
		return 0;
	table_start(&table, headings);
	for (size_t i = view->first; i < inventory->count && i - view->first < view->rows; i++)
		add_row(&table, &inventory->targets[i], width);
	return table_print(&table, out, err);
}
