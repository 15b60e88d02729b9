/* sandlock top: the running sandboxes, live, with their rates of use. */
#include <string.h>

#include "cli/inventory/selection.h"
#include "cli/render/describe.h"
#include "cli/top/screen.h"
#include "cli/top/view.h"
#include "lib/spec/units.h"

#define DEFAULT_INTERVAL (2 * SECOND)
/* Rates need two samples, and the first frame should not wait a whole interval for them. */
#define FIRST_INTERVAL (250 * MSEC)
/* One that missed the last sample gets little time, so that keys are not kept waiting. */
#define SILENT_TIMEOUT (100 * MSEC)
#define BATCH_COLUMNS 120
#define ROWS_OF_TEXT 4
#define KEYS "c m p l r w n: sort, R: reverse, j k: scroll, space: refresh, q: quit\n"

struct top {
	struct inventory inventory;
	struct selection selection;
	struct top_view view;
	int64_t interval, iterations;
	int64_t sampled_at;
	const char *at;
	struct string_set copies;
};

static struct target *find_same(const struct inventory *inventory, const struct target *wanted)
{
	FOR_EACH_TARGET(target, inventory)
		if (target->address.uid == wanted->address.uid &&
		    strcmp(target->address.name, wanted->address.name) == 0)
			return target;
	return NULL;
}

/* The byte counts fall when a process that nobody waits for exits. */
static int64_t per_second(int64_t now, int64_t before, int64_t elapsed)
{
	double rate = (double)MAX(now - before, 0) * SECOND / (double)MAX(elapsed, MSEC);

	return (int64_t)MIN(rate, 0x1p60);
}

static int by_pid(const void *one, const void *other)
{
	return ((const struct report_process *)one)->pid -
	       ((const struct report_process *)other)->pid;
}

/* Moves the process that ran the most to the front. If none ran, the largest stays there. */
static void find_busiest(struct report *now, struct report *before)
{
	struct report_process *busiest = now->listed, first = now->listed[0];
	int64_t most = 0;

	qsort(before->listed, before->listed_count, sizeof(first), by_pid);
	for (struct report_process *p = now->listed; p < now->listed + now->listed_count; p++) {
		const struct report_process *then =
			bsearch(p, before->listed, before->listed_count, sizeof(first), by_pid);
		int64_t ran = p->cpu - (then ? then->cpu : 0);

		if (ran > most) {
			most = ran;
			busiest = p;
		}
	}
	now->listed[0] = *busiest;
	*busiest = first;
}

static void find_rates(struct target *target, const struct target *last)
{
	struct report *now = target->report, *before = last ? last->report : NULL;
	int64_t elapsed;

	if (!now || !before || now->supervisor_pid != before->supervisor_pid)
		return;
	find_busiest(now, before);
	elapsed = target->reported_at - last->reported_at;
	target->rates = (struct rates){
		(per_second(now->cpu, before->cpu, elapsed) + SECOND / 200) / (SECOND / 100),
		per_second(now->bytes_read, before->bytes_read, elapsed),
		per_second(now->bytes_written, before->bytes_written, elapsed),
	};
}

/* An account is looked up once: a directory service would feel 300 questions in every frame. */
static void query_at_once(struct target *target, void *last)
{
	struct target *before = find_same(last, target);

	if (before) {
		target->account = before->account;
		before->account = (struct account){ 0 };
	}
	ask_for_report(target, true,
		       before && !before->report ? SILENT_TIMEOUT : QUERY_SHORT_TIMEOUT);
}

static int sample(struct top *top, struct error *err)
{
	struct inventory *inventory = &top->inventory;
	AUTO_INVENTORY struct inventory last = { .targets = take_ptr(inventory->targets),
						 .count = inventory->count };
	int found;

	inventory->count = 0;
	inventory->on_socket = query_at_once;
	inventory->context = &last;
	top->sampled_at = clock_now();
	host_use_sample(&top->view.host);
	found = selection_find_visible(&top->selection, inventory, err);
	inventory->context = NULL;
	if (found < 0)
		return -1;
	ask_collect_reports(inventory);
	inventory_drop_stopped(inventory);
	free(top->view.pools);
	top->view.pools = pools_gather(inventory, &top->view.pool_count);
	FOR_EACH_TARGET(target, inventory) {
		find_rates(target, find_same(&last, target));
		fd_close(&target->socket);
	}
	return 0;
}

static void sleep_until(int64_t time)
{
	clock_pause(MAX(time - clock_now(), 0));
}

/* What the history does not hold is null. */
static void blank_unrecorded(json_object *json, const struct target *target)
{
	static const char *const keys[] = {
		"supervisor_pid",    "cpu_seconds",    "stale",	     "stale_processes",
		"peak_memory_bytes", "peak_processes", "read_bytes", "written_bytes",
		"started",	     "idle_seconds",   "in_flight",  "mode",
		"restricted",	     "paused",	       "degraded"
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_object_add(json, keys[i], NULL);
	if (target->rates.read == SETTING_OFF)
		json_object_object_add(json, "logins", NULL);
}

/* One line for each sample, so that a reader can take them as they come. */
static void print_json(struct inventory *inventory)
{
	json_object *list = json_object_new_array();
	char host[HOST_NAME_MAX + 1] = "";

	(void)gethostname(host, sizeof(host) - 1);
	FOR_EACH_TARGET(target, inventory) {
		struct rates unknown = { SETTING_OFF, SETTING_OFF, SETTING_OFF };
		const struct rates *rates = target->report ? &target->rates : &unknown;
		json_object *json = describe_summary(target);

		cli_add_number(json, "cpu_percent", rates->cpu);
		cli_add_number(json, "read_bytes_per_second", rates->read);
		cli_add_number(json, "written_bytes_per_second", rates->written);
		cli_add_number(json, "recent_kills",
			       target->report ? top_recent_kills(target->report) : SETTING_OFF);
		json_object_object_add(json, "busiest_command",
				       target->report && target->report->listed_count
					       ? cli_json_text(target->report->listed[0].command)
					       : NULL);
		cli_add_text(json, "host", target->host ? target->host : host);
		if (target->host)
			blank_unrecorded(json, target);
		json_object_array_add(list, json);
	}
	puts(json_object_to_json_string_ext(list, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(list);
}

static int print_frame(struct inventory *inventory, struct top_view *view, struct error *err)
{
	view->rows = SIZE_MAX;
	view->columns = BATCH_COLUMNS;
	top_sort(inventory, view);
	if (inventory->cli->json)
		print_json(inventory);
	else if (top_print(inventory, view, stdout, err) < 0)
		return -1;
	return fflush(stdout) != 0 ? fail_errno(err, "cannot write to standard output") : 0;
}

static int run_batch(struct top *top, struct error *err)
{
	for (int64_t i = 0; i < MAX(top->iterations, 1); i++) {
		sleep_until(top->sampled_at + (i ? top->interval : FIRST_INTERVAL));
		if (sample(top, err) < 0)
			return -1;
		if (top->inventory.cli->json)
			inventory_mark_stale(&top->inventory);
		else if (i)
			putchar('\n');
		if (print_frame(&top->inventory, &top->view, err) < 0)
			return -1;
	}
	return 0;
}

static int show_past(struct top *top, const struct cli *cli)
{
	AUTO_ARCHIVE struct archive archive = { .selection = top->selection,
						.copies = top->copies,
						.until = archive_parse_time(cli, "at", top->at) };
	struct error err;

	if (archive.until > time(NULL))
		cli_usage_error(cli, "--at %s is in the future",
				units_time_text(archive.until).text);
	archive.selection.all |= !top->selection.name && !top->selection.group;
	top->view.past = true;
	top->view.with_hosts = top->copies.count > 0;
	if (archive_open(&archive, cli, &err) < 0 ||
	    top_read_past(&archive, archive.until, &err) < 0 ||
	    print_frame(&archive.inventory, &top->view, &err) < 0)
		return cli_fail(&err);
	return archive.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int draw(struct top *top, const struct screen *screen, struct error *err)
{
	struct top_view *view = &top->view;
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	AUTO_FCLOSE FILE *frame = open_memstream(&text, &size);

	if (!frame)
		return fail_errno(err, "cannot draw the table");
	view->rows = (size_t)MAX(screen->rows - ROWS_OF_TEXT - (int)view->pool_count, 1);
	view->first =
		MIN(view->first, top->inventory.count - MIN(top->inventory.count, view->rows));
	view->columns = screen->columns;
	top_sort(&top->inventory, view);
	if (top_print(&top->inventory, view, frame, err) < 0)
		return -1;
	if (fputs(KEYS, frame) < 0 || fflush(frame) != 0)
		return fail_errno(err, "cannot draw the table");
	screen_show(screen, text);
	return 0;
}

static void obey(struct top_view *view, int key)
{
	size_t step = MAX(view->rows / 2, 1);

	if (key == 'j' || key == SCREEN_DOWN)
		view->first += step;
	else if (key == 'k' || key == SCREEN_UP)
		view->first -= MIN(view->first, step);
	else if (key == 'R')
		view->reverse = !view->reverse;
	else if (top_sort_by_key(view, key))
		view->first = 0;
}

static int run_live(struct top *top, struct error *err)
{
	struct screen screen;
	int key = SCREEN_TIMEOUT, result = 0;

	sleep_until(top->sampled_at + FIRST_INTERVAL);
	if (screen_open(&screen, err) < 0)
		return -1;
	while (key != 'q' && key != SCREEN_QUIT) {
		obey(&top->view, key);
		if (key == SCREEN_TIMEOUT || key == ' ')
			result = sample(top, err);
		if (result < 0 || (result = draw(top, &screen, err)) < 0)
			break;
		key = screen_wait(&screen, top->sampled_at + top->interval);
	}
	screen_close(&screen);
	return result;
}

static int64_t parse_interval(const struct cli *cli, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || (*end && strcmp(end, "s") != 0) || !(seconds >= 0.1 && seconds <= 86400))
		cli_usage_error(cli, "--interval takes from 0.1 to 86400 seconds");
	return (int64_t)(seconds * SECOND);
}

static void parse(struct cli *cli, int argc, char **argv, struct top *top)
{
	const char *sort = NULL, *interval = NULL, *iterations = NULL;
	struct error err;

	selection_parse(&top->selection, cli, argc, argv,
			CLI_FLAGS({ "sort", .value = &sort, .letter = 's' },
				  { "reverse", .letter = 'r', .given = &top->view.reverse },
				  { "interval", .value = &interval, .letter = 'd' },
				  { "iterations", .value = &iterations, .letter = 'n' },
				  { "at", .value = &top->at },
				  { "state-dir", .values = &top->copies }));
	if (top->at ? interval || iterations : top->copies.count > 0)
		cli_usage_error(
			cli, "%s",
			top->at ? "--at shows one frame, and takes no --interval or --iterations"
				: "--state-dir needs --at");
	if (sort && !top_sort_by_name(&top->view, sort))
		cli_usage_error(cli, "--sort takes one of " TOP_SORT_NAMES);
	if (iterations &&
	    (units_integer(iterations, &top->iterations, &err) < 0 || top->iterations < 1))
		cli_usage_error(cli, "--iterations takes a number from 1 up");
	if (interval)
		top->interval = parse_interval(cli, interval);
}

static int top_main(struct cli *cli, int argc, char **argv)
{
	struct top top = { .interval = DEFAULT_INTERVAL };
	struct error err;
	bool live, failed;

	parse(cli, argc, argv, &top);
	if (top.at)
		return show_past(&top, cli);
	live = !cli->json && !top.iterations && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
	failed = inventory_open(&top.inventory, cli, INVENTORY_LOOK, &err) < 0 ||
		 sample(&top, &err) < 0 ||
		 (live ? run_live(&top, &err) : run_batch(&top, &err)) < 0;
	inventory_close(&top.inventory);
	free(top.view.pools);
	return failed ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct command command_top = {
	.name = "top",
	.summary = "Watch the sandboxes live, with their CPU and I/O rates",
	.arguments = SELECTION_USAGE
	" [-s KEY] [-r] [-d SECONDS] [-n COUNT] [--at T [--state-dir DIR]...]",
	.help = "  -s, --sort KEY         " TOP_SORT_NAMES "\n"
		"  -r, --reverse          the other way round\n"
		"  -d, --interval SECONDS between two frames (default 2)\n"
		"  -n, --iterations COUNT print that many frames and exit; 1 without a "
		"terminal\n"
		"  --at T                 one frame of that past minute; T as in history --since\n"
		"  --state-dir DIR        with --at, from this copy of a host's state_dir; "
		"repeatable\n" SELECTION_HELP,
	.reports = true,
	.main = top_main,
};
