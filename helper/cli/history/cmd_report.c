/* sandlock report: use over time, who met the limits, and the limits that would have served. */
#include <inttypes.h>
#include <string.h>

#include "cli/history/archive.h"
#include "cli/history/usage.h"
#include "cli/render/table.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/spec/units.h"

static const char *const kinds[USAGE_KIND_COUNT] = { "user", "group", "pool", "host" };

static void add_limits(json_object *json, const int64_t limits[FIGURE_COUNT], int share)
{
	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++) {
		char key[64], suffix[16];

		text_format(suffix, sizeof(suffix), "_p%d", share);
		text_format(key, sizeof(key), "%s%s", setting_name(figure_setting(figure)),
			    share ? suffix : "");
		cli_add_number(json, key, limits[figure] ? limits[figure] : SETTING_OFF);
	}
}

/* Flat, so that its keys are the columns of the CSV too. */
static json_object *describe(const struct usage *usage, enum usage_kind kind)
{
	static const char *const counts[COUNT_KINDS] = { "logins",	 "refusals",
							 "kills",	 "throttles",
							 "ended_logins", "refused_logins",
							 "would_refuse", "would_kill" };
	json_object *json = json_object_new_object();
	double cpu = (double)usage->cpu / 100;
	struct short_text text;

	json_object_object_add(json, kinds[kind], cli_json_text(usage->name));
	if (kind != USAGE_ACCOUNT)
		cli_add_number(json, "accounts", (int64_t)usage->member_count);
	cli_add_number(json, counts[COUNT_LOGINS], usage->counts[COUNT_LOGINS]);
	text_format(text.text, sizeof(text.text), "%.2f", cpu);
	json_object_object_add(json, "cpu_seconds", json_object_new_double_s(cpu, text.text));
	cli_add_number(json, "peak_memory_bytes", usage->peak[FIGURE_MEMORY]);
	cli_add_number(json, "peak_processes", usage->peak[FIGURE_PROCESSES]);
	for (size_t i = COUNT_REFUSALS; i < COUNT_KINDS; i++)
		cli_add_number(json, counts[i], usage->counts[i]);
	cli_add_number(json, "peak_cpu_percent", usage->peak[FIGURE_CPU]);
	cli_add_number(json, "active_seconds", usage->active_seconds);
	json_object_object_add(json, "enforce", json_object_new_boolean(!usage->trial));
	if (kind == USAGE_ACCOUNT)
		add_limits(json, usage->limit, 0);
	for (size_t i = 0; kind != USAGE_ACCOUNT && i < SHARE_COUNT; i++)
		add_limits(json, usage->served[i], usage_shares[i]);
	cli_add_text(json, "host", usage->host);
	cli_add_number(json, "read_bytes", (int64_t)MIN(usage->read, 0x1p62));
	cli_add_number(json, "written_bytes", (int64_t)MIN(usage->written, 0x1p62));
	if (kind == USAGE_HOST) {
		const struct host_load *load = usage->load;
		bool known = load && load->hour_count;

		cli_add_number(json, "other_cpu_seconds",
			       known ? (int64_t)(MIN(load->other_cpu, 0x1p62) + 0.5) : SETTING_OFF);
		cli_add_number(json, "peak_other_memory_bytes",
			       known ? (int64_t)load->other_memory : SETTING_OFF);
	}
	return json;
}

static void print_json(const struct usage_list *list, enum usage_kind kind)
{
	json_object *json = json_object_new_array();

	for (size_t i = 0; i < list->count; i++) {
		const struct host_load *load = list->items[i]->load;
		json_object *row = describe(list->items[i], kind);
		json_object *hours = load ? cli_add_array(row, "worst_hours") : NULL;

		for (size_t hour = 0; load && hour < load->hour_count; hour++)
			json_object_array_add(hours, worst_describe(&load->hours[hour]));
		json_object_array_add(json, row);
	}
	cli_print_json(json);
}

static void print_csv_row(const struct usage *usage, enum usage_kind kind, bool heading)
{
	json_object *json = describe(usage, kind);
	const char *comma = "";

	json_object_object_foreach(json, key, value)
	{
		(void)fputs(comma, stdout);
		csv_escaped(heading ? key : value ? json_object_get_string(value) : "");
		comma = ",";
	}
	putchar('\n');
	json_object_put(json);
}

static void print_csv(const struct usage_list *list, enum usage_kind kind)
{
	print_csv_row(&(struct usage){ .name = (char[]){ "" } }, kind, true);
	for (size_t i = 0; i < list->count; i++)
		print_csv_row(list->items[i], kind, false);
}

static void add_count(struct table *table, int64_t count, int64_t in_trial)
{
	if (in_trial)
		table_cell(table, "brown", "%" PRId64 " (%" PRId64 ")", count, in_trial);
	else
		table_cell(table, count ? "red" : NULL, "%" PRId64, count);
}

static void add_row(struct table *table, const struct usage *usage)
{
	table_row(table);
	table_cell(table, NULL, "%s", usage->name);
	table_cell(table, NULL, "%s", usage->host);
	table_cell(table, NULL, "%zu", usage->member_count);
	table_cell(table, NULL, "%" PRId64, usage->counts[COUNT_LOGINS]);
	table_cell(table, NULL, "%s", table_cpu_time(usage_cpu_time(usage)).text);
	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++)
		table_use_cell(table, figure_setting(figure), usage->peak[figure],
			       usage->limit[figure] ? usage->limit[figure] : SETTING_OFF);
	add_count(table, usage->counts[COUNT_REFUSALS], usage->counts[COUNT_WOULD_REFUSE]);
	add_count(table, usage->counts[COUNT_KILLS], usage->counts[COUNT_WOULD_KILL]);
	add_count(table, usage->counts[COUNT_ENDED], 0);
	add_count(table, usage->counts[COUNT_REFUSED_LOGINS], 0);
}

static void print_limits(const struct usage *set)
{
	for (size_t i = 0; i < SHARE_COUNT; i++)
		printf("  %d%%: max_memory = \"%s\"; max_cpu = %" PRId64
		       "; max_processes = %" PRId64 ";\n",
		       usage_shares[i],
		       figure_limit_text(FIGURE_MEMORY, set->served[i][FIGURE_MEMORY]).text,
		       set->served[i][FIGURE_CPU], set->served[i][FIGURE_PROCESSES]);
}

/* `sets` are hosts, or else groups or pools. */
static void print_served(const struct usage_list *sets, bool of_hosts, bool several_hosts)
{
	struct usage highest = { 0 };

	for (size_t i = 0; i < sets->count; i++) {
		const struct usage *set = sets->items[i];

		if (!set->measured)
			continue;
		printf("\nLimits that would have served the %zu account%s", set->measured,
		       set->measured == 1 ? "" : "s");
		if (!of_hosts)
			text_print(stdout, " of ", set->name);
		if (several_hosts)
			text_print(stdout, " on ", set->host);
		puts(":");
		print_limits(set);
		highest.measured++;
		for (size_t share = 0; share < SHARE_COUNT; share++)
			for (enum sample_figure f = 0; f < FIGURE_COUNT; f++)
				highest.served[share][f] =
					MAX(highest.served[share][f], set->served[share][f]);
	}
	if (of_hosts && highest.measured > 1) {
		puts("\nLimits that would have served on every host:");
		print_limits(&highest);
	}
}

static int print_worst(const struct summary *summary, struct error *err)
{
	static const char *const headings[] = { "WORST-MINUTE", ">LOAD",    ">PRESSURE",
						">CPU",		">MEMORY",  "MOST-CPU",
						"MOST-MEMORY",	"MOST-I/O", NULL };
	struct table table;

	if (summary->load.hour_count == 0)
		return 0;
	text_print(stdout, "\nThe worst hours of ", summary->store->host);
	puts(". CPU and memory are these accounts' + everything else's:");
	table_start(&table, headings);
	for (size_t i = 0; i < summary->load.hour_count; i++) {
		const struct worst_row row = worst_row(&summary->load.hours[i]);

		table_row(&table);
		for (size_t cell = 0; cell < ARRAY_SIZE(row.cells); cell++)
			table_cell(&table, NULL, "%s", row.cells[cell]);
	}
	return table_print(&table, stdout, err);
}

static int print_table(const struct summaries *report, enum usage_kind kind, struct error *err)
{
	static const char *const names[USAGE_KIND_COUNT] = { "USER", "GROUP", "POOL", "HOST" };
	const bool of_copies = report->hosts->store->copy;
	const char *const headings[] = { names[kind],
					 of_copies && kind != USAGE_HOST ? "HOST" : "?",
					 kind == USAGE_ACCOUNT ? "?" : ">ACCOUNTS",
					 ">LOGINS",
					 ">CPU-TIME",
					 ">PEAK-MEMORY",
					 ">PEAK-CPU",
					 ">PEAK-PROCS",
					 ">REFUSALS",
					 ">KILLS",
					 ">ENDED",
					 ">LOCKED-OUT",
					 NULL };
	const struct usage_list *list = &report->rows[kind], *hosts = &report->rows[USAGE_HOST];
	const struct usage_list *sets = kind == USAGE_ACCOUNT ? hosts : list;
	bool any[COUNT_KINDS] = { 0 };
	struct table table;

	if (list->count == 0) {
		puts("No records.");
		return 0;
	}
	printf("From %s to %s\n", units_time_text(report->from - report->from % 60).text,
	       units_time_text(report->to - report->to % 60).text);
	table_start(&table, headings);
	for (size_t i = 0; i < list->count; i++)
		add_row(&table, list->items[i]);
	if (table_print(&table, stdout, err) < 0)
		return -1;
	for (size_t i = 0; i < hosts->count; i++)
		for (size_t count = 0; count < COUNT_KINDS; count++)
			any[count] |= hosts->items[i]->counts[count] > 0;
	if (any[COUNT_WOULD_REFUSE] || any[COUNT_WOULD_KILL])
		puts("In brackets: what would have happened, had the limits been enforced.");
	for (size_t i = 0; i < report->count; i++)
		if (print_worst(&report->hosts[i], err) < 0)
			return -1;
	print_served(sets, sets == hosts, report->count > 1);
	if (any[COUNT_REFUSALS] || any[COUNT_KILLS] || any[COUNT_THROTTLES])
		puts("An account that a limit held back may have wanted more than it shows.");
	return 0;
}

static enum usage_kind parse_kind(const struct cli *cli, const char *text)
{
	for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++)
		if (strcmp(text, kinds[kind]) == 0)
			return kind;
	cli_usage_error(cli, "--by takes one of user, group, pool and host");
}

static int report_main(struct cli *cli, int argc, char **argv)
{
	AUTO_ARCHIVE struct archive archive;
	AUTO_SUMMARIES struct summaries report = { 0 };
	const char *html = NULL, *by = kinds[USAGE_ACCOUNT];
	enum usage_kind kind;
	struct error err;

	archive_parse(&archive, cli, argc, argv,
		      CLI_FLAGS({ "html", .value = &html }, { "by", .value = &by }));
	kind = parse_kind(cli, by);
	if (html && (cli->json || archive.csv))
		cli_usage_error(cli, "choose one of --json, --csv and --html");
	if (archive_open(&archive, cli, &err) < 0 ||
	    summaries_take(&report, &archive, html || kind == USAGE_GROUP || kind == USAGE_POOL,
			   &err) < 0)
		return cli_fail(&err);
	if (archive.copies.count && report.rows[USAGE_ACCOUNT].count && !report.rows[kind].count)
		log_stderr("warning: on this machine, none of these accounts is in a %s", by);
	if (cli->json)
		print_json(&report.rows[kind], kind);
	else if (archive.csv)
		print_csv(&report.rows[kind], kind);
	else if ((html ? page_save(&report, &archive.selection, html, &err)
		       : print_table(&report, kind, &err)) < 0)
		return cli_fail(&err);
	return archive.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_report = {
	.name = "report",
	.summary = "Sum up past use, and suggest limits",
	.arguments = SELECTION_USAGE
	" [--since T] [--until T] [--state-dir DIR]... [--by KIND] [--json | --csv | --html FILE]",
	.help = ARCHIVE_HELP "  --by user|group|pool|host  what each row is (default user)\n"
			     "  --html FILE    write one page with plots; - is standard output\n",
	.reports = true,
	.main = report_main,
};
