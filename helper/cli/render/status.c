/* The text of `status`: all that is known of a sandbox. */
#include <inttypes.h>

#include "cli/inventory/selection.h"
#include "cli/render/describe.h"
#include "cli/render/table.h"
#include "lib/spec/units.h"
#include "lib/spec/value.h"

#define SHOWN_PROCESSES 20

static void print_heading(const struct target *target)
{
	const struct report *report = target->report;
	char name[4 * sizeof(struct target_label)];

	printf("%s: %s", text_escape(name, sizeof(name), target_label(target).text),
	       target_state_name(target->state));
	if (report)
		printf(", started %s ago%s\nMode: %s (pid %d)%s",
		       table_age(time(NULL) - report->started).text,
		       report->in_flight ? ", a command in flight" : "", describe_mode(report),
		       report->supervisor_pid,
		       report->terms.of[SET_ENFORCE]
			       ? ""
			       : "; limits are only recorded (enforce = false)");
	putchar('\n');
	if (target->state == TARGET_DEAD)
		puts("Its supervisor has died; the next login, or any command of root's, ends what "
		     "is left.");
	else if (target->failed)
		cli_print_line("Cause: ", target->err.text);
	for (size_t i = 0; i < target->workspace_count; i++)
		cli_print_line("Workspace: ", target->workspaces[i].workdir);
	if (!target_is_run(target))
		overrides_print(target_overrides(target));
	if (report && report->next_final)
		printf("Next final rule: %s\n", units_time_text(report->next_final).text);
	if (report && report->stale_processes)
		printf("Stale: %" PRIu32 " of its processes are behind old walls; "
		       "`sandlock stop --stale` ends them.\n",
		       report->stale_processes);
	if (inventory_caller_is_stale(target))
		puts("This shell is one of them. For the policy's present walls, log in again, and "
		     "start any tmux or screen anew.");
}

/* The first two cells of a limit's row. `allowed` is what the policy gives. */
static void start_limit(struct table *table, enum setting_id id, int64_t limit, int64_t allowed)
{
	table_row(table);
	table_cell(table, NULL, "%s", setting_name(id));
	if (limit == allowed)
		table_cell(table, NULL, "%s", value_number_text(id, limit).text);
	else
		table_cell(table, NULL, "%s (restricted from %s)",
			   value_number_text(id, limit).text, value_number_text(id, allowed).text);
}

static void add_room(struct table *table, enum setting_id id, struct report_room room)
{
	if (room.cap <= 0)
		return;
	start_limit(table, id, room.cap, room.cap);
	table_cell(table, table_pressure(room.use, room.cap), "%s",
		   value_number_text(id, room.use).text);
}

static void add_budget(struct table *table, const struct report *report)
{
	const struct budget *budget = &report->budget, allowed = terms_budget(&report->terms);

	start_limit(table, SET_MAX_MEMORY, budget->memory, allowed.memory);
	table_cell(table, table_pressure(report->memory, budget->memory), "%s (peak %s)",
		   text_size(report->memory).text, text_size(report->peak_memory).text);
	start_limit(table, SET_MAX_PROCESSES, budget->processes, allowed.processes);
	table_cell(table, table_pressure(report->processes, budget->processes),
		   "%" PRIu32 " (peak %" PRIu32 ")", report->processes, report->peak_processes);
	start_limit(table, SET_MAX_CPU, budget->cpu, allowed.cpu);
	table_cell(table, NULL, "%s in all", table_cpu_time(report->cpu).text);
	start_limit(table, SET_MAX_LOGINS, report->terms.of[SET_MAX_LOGINS],
		    report->terms.of[SET_MAX_LOGINS]);
	table_cell(table, NULL, "%" PRIu32, report->logins);
	add_room(table, SET_MAX_TERMINALS, report->terminals);
	add_room(table, SET_PRIVATE_TMP, report->tmp);
	add_room(table, SET_MAX_DISK, report->disk);
}

static void add_deadline(struct table *table, enum setting_id id, int64_t limit, int64_t used)
{
	if (limit == SETTING_OFF)
		return;
	start_limit(table, id, limit, limit);
	limit = value_external(id, limit);
	if (used == SETTING_OFF)
		table_cell(table, NULL, "for each login");
	else if (used < limit)
		table_cell(table, NULL, "%s left", table_age(limit - used).text);
	else
		table_cell(table, "red", "due");
}

static int print_limits(const struct report *report, struct error *err)
{
	const struct terms *terms = &report->terms;
	struct table table;

	table_start(&table, (const char *const[]){ "SETTING", "LIMIT", "USE", NULL });
	add_budget(&table, report);
	add_deadline(&table, SET_TIMEOUT, terms->of[SET_TIMEOUT], SETTING_OFF);
	add_deadline(&table, SET_IDLE_TIMEOUT, terms->of[SET_IDLE_TIMEOUT], MAX(report->idle, 0));
	add_deadline(&table, SET_MAX_LIFETIME, terms->of[SET_MAX_LIFETIME],
		     time(NULL) - report->started);
	add_deadline(&table, SET_NOT_AFTER, terms->of[SET_NOT_AFTER], time(NULL));
	putchar('\n');
	return table_print(&table, stdout, err);
}

static int print_processes(const struct report *report, struct error *err)
{
	const char *const headings[] = { ">PID",
					 ">LOGIN",
					 ">MEMORY",
					 ">CPU-TIME",
					 report->stale_processes ? "WALLS" : "?",
					 "COMMAND",
					 NULL };
	uint32_t shown = MIN(report->listed_count, SHOWN_PROCESSES);
	struct table table;

	if (shown == 0)
		return 0;
	table_start(&table, headings);
	for (const struct report_process *p = report->listed; p < report->listed + shown; p++) {
		table_row(&table);
		table_cell(&table, NULL, "%d", p->pid);
		table_cell(&table, NULL, "%" PRIu32, p->login);
		table_cell(&table, NULL, "%s", text_size(p->memory).text);
		table_cell(&table, NULL, "%s", table_cpu_time(p->cpu).text);
		table_cell(&table, p->stale ? "brown" : NULL, p->stale ? "stale" : "current");
		table_cell(&table, NULL, "%s", p->command);
	}
	putchar('\n');
	if (table_print(&table, stdout, err) < 0)
		return -1;
	if (report->processes > shown)
		printf("and %" PRIu32 " smaller; --json lists them\n", report->processes - shown);
	return 0;
}

static void print_refusals(const struct report *report)
{
	printf("\nRecent refusals:%s\n", report->event_count ? "" : " none");
	for (size_t i = 0; i < report->event_count; i++) {
		const struct limit_event *event = &report->events[i];
		char lead[128], times[32] = "";

		if (event->count > 1)
			text_format(times, sizeof(times), ", %" PRIu32 " times", event->count);
		text_format(lead, sizeof(lead),
			    "  %s ago%s%s: ", table_age(time(NULL) - MAX(event->time, 0)).text,
			    times, text_starts(event->action, "would-") ? ", not enforced" : "");
		cli_print_line(lead, event->text);
	}
}

static void print_lacks(const struct lacks *lacks)
{
	for (const struct lack *lack = lacks->items; lack < lacks->items + lacks->count; lack++) {
		char line[sizeof(*lack)];

		text_format(line, sizeof(line), "%s: %s", lack->setting, lack->cause);
		cli_print_line("Degraded: it lacks ", line);
	}
}

static void print_lost_jobs(const struct inventory *inventory, const struct target *target)
{
	struct lost_jobs lost;

	inventory_lost_jobs(inventory, target, &lost);
	if (lost.count)
		puts("\nKilled or ended lately:");
	for (const struct lost_job *job = lost.latest; job < lost.latest + lost.count; job++)
		printf("  %s ago: %s\n", table_age(time(NULL) - job->time).text, job->text);
	if (lost.total > lost.count)
		printf("  and %zu more; `sandlock history` lists them\n", lost.total - lost.count);
}

void describe_pool_line(const struct pool_use *pool, FILE *out)
{
	(void)fprintf(out, "Pool %s: memory %s of %s, tasks %" PRId64 " of %s, max_cpu %s\n",
		      pool->id.pool, text_size(pool->memory).text,
		      value_number_text(SET_MAX_MEMORY, pool->max_memory).text, pool->tasks,
		      value_number_text(SET_MAX_TASKS, pool->max_tasks).text,
		      value_number_text(SET_MAX_CPU, pool->max_cpu).text);
}

int describe_status(const struct inventory *inventory, struct error *err)
{
	struct pool_use pool;

	if (inventory->count == 0)
		puts("No sandboxes.");
	FOR_EACH_TARGET(target, inventory) {
		if (target != inventory->targets)
			putchar('\n');
		print_heading(target);
		if (pools_read(target, &pool))
			describe_pool_line(&pool, stdout);
		if ((target->report && print_limits(target->report, err) < 0) ||
		    (target_has_quotas(target) && quotas_print(target->address.uid, err) < 0))
			return -1;
		if (!target->report)
			continue;
		print_lacks(&target->report->lacks);
		if (print_processes(target->report, err) < 0)
			return -1;
		print_refusals(target->report);
		print_lost_jobs(inventory, target);
	}
	return 0;
}
