/* The frame of a past minute, made from the history. */
#include "cli/history/past.h"
#include "cli/top/view.h"
#include "lib/spec/units.h"

/* In the hour before, as in a live frame. */
static uint32_t count_kills(const struct host_store *store, const char *account, int64_t end)
{
	struct history_reader reader;
	struct history_event event;
	AUTO_CLOSE int held = -1;
	int64_t kills = 0;

	history_reader_start(&reader, store->fd, account, HISTORY_EVENTS, 0);
	held = history_reader_hold(&reader);
	history_seek(&reader, end - HISTORY_DAY);
	while (history_event_next(&reader, &event) &&
	       (event.time <= end + HISTORY_DAY || event.time > time(NULL)))
		if (event.time > end - HOUR && event.time <= end &&
		    history_event_has(&event, "action", "killed"))
			kills += 1 +
				 MIN(MAX(history_event_number(&event, "suppressed"), 0), INT_MAX);
	return (uint32_t)MIN(kills, UINT32_MAX);
}

static int add_target(struct inventory *inventory, const struct host_store *store,
		      const char *account, const struct past_use *use, struct error *err)
{
	const int64_t *limits = use->limits.of;
	const double seconds = (double)use->seconds;
	struct target *target;
	struct report *report;

	if (!ARRAY_GROW(inventory->targets, inventory->count))
		return fail_memory(err);
	target = &inventory->targets[inventory->count++];
	*target = (struct target){ .account.name = strdup(account),
				   .host = store->host,
				   .state = TARGET_RUNNING,
				   .report = report = calloc(1, sizeof(*report)),
				   .socket = -1,
				   .rates = { (int64_t)(use->cpu * 100 / seconds + 0.5),
					      SETTING_OFF, SETTING_OFF } };
	if (!report || !target->account.name)
		return fail_memory(err);
	if (use->detailed) {
		target->rates.read = (int64_t)(use->read / seconds);
		target->rates.written = (int64_t)(use->written / seconds);
	}
	report->logins = (uint32_t)use->logins;
	report->memory = use->memory;
	report->processes = (uint32_t)use->processes;
	report->budget.memory = limits[FIGURE_MEMORY] ? limits[FIGURE_MEMORY] : SETTING_OFF;
	report->budget.cpu = limits[FIGURE_CPU] ? limits[FIGURE_CPU] : SETTING_OFF;
	report->budget.processes =
		limits[FIGURE_PROCESSES] ? limits[FIGURE_PROCESSES] : SETTING_OFF;
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		report->terms.of[id] =
			id == SET_ENFORCE ? use->limits.enforced || !use->limits.time : SETTING_OFF;
	report->listed_count = use->command[0] != '\0';
	memcpy(report->listed[0].command, use->command, sizeof(use->command));
	report->events[report->event_count++] =
		(struct limit_event){ .time = time(NULL),
				      .count = count_kills(store, account, use->to),
				      .action = "killed" };
	return 0;
}

static void print_host(const struct host_store *store, const struct host_state *host)
{
	const float *of = host->of;

	text_print(stdout, store->copy ? "Host " : "Host", store->copy ? store->host : "");
	if (of[HOST_LOAD] < 0) {
		puts(": not recorded; that takes an active sandbox of one of these accounts");
		return;
	}
	if (of[HOST_MEMORY] >= 0)
		printf(": memory: %s of %s", text_size((int64_t)of[HOST_MEMORY]).text,
		       text_size((int64_t)of[HOST_MEMORY_SIZE]).text);
	if (of[HOST_CPU] >= 0 && of[HOST_CORES] > 0)
		printf(", CPU: %.0f%% of %.0f%%", of[HOST_CPU], 100 * of[HOST_CORES]);
	printf("%c load: %.2f, pressure on CPU/memory/I/O: %s\n", of[HOST_MEMORY] < 0 ? ':' : ',',
	       of[HOST_LOAD] / 100, host_pressure_text(host).text);
}

int top_read_past(struct archive *archive, int64_t at, struct error *err)
{
	const bool as_text = !archive->inventory.cli->json;
	const int64_t from = at - at % MINUTE;

	if (as_text)
		printf("The minute from %s%s\n", units_time_text(from).text,
		       time(NULL) - from < 3 * (int64_t)MINUTE
			       ? "; its samples may not be written yet"
			       : "");
	FOR_EACH_STORE(store, archive) {
		struct host_state host = HOST_UNKNOWN;

		for (size_t i = 0; store->fd >= 0 && i < store->accounts.count; i++) {
			const char *account = store->accounts.items[i];
			struct past_use use = { from, from + MINUTE - 1, .host = &host };

			past_use_read(&use, archive, store, account);
			if (use.seconds &&
			    add_target(&archive->inventory, store, account, &use, err) < 0)
				return -1;
		}
		if (as_text)
			print_host(store, &host);
	}
	return 0;
}
