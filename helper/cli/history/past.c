/* Reading samples as stretches of time. */
#include "cli/history/past.h"

#include <fcntl.h>

/* Shorter gaps between samples come from rounding. */
#define SHORTEST_IDLE 30
/* Where the clock was set back, records are out of order. These margins allow for that. */
#define TIME_MARGIN HISTORY_DAY
#define SAMPLES_BEYOND 100 /* of those from more than that after it */

static inline void visit_idle(const struct history_sample *last, int64_t end, sample_visitor *visit,
			      void *context)
{
	const int64_t *detail = last->detail;
	struct history_sample idle;

	if (detail[DETAIL_IDLE_PROCESSES] <= 0 || end - last->time < SHORTEST_IDLE)
		return;
	idle = (struct history_sample){ .time = end,
					.seconds = (int)MIN(end - last->time, INT_MAX),
					.of = { detail[DETAIL_IDLE_MEMORY], 0,
						detail[DETAIL_IDLE_PROCESSES] } };
	idle.detail[DETAIL_LOGINS] = detail[DETAIL_IDLE_LOGINS];
	visit(&idle, true, context);
}

/* A crash leaves no last sample. Only root can see, and only here, that a supervisor's lock is
 * gone. */
static bool may_still_run(const struct host_store *store, const char *account)
{
	AUTO_CLOSE int fd =
		store->copy ? -1
			    : history_open_file(store->fd, account, HISTORY_READ_MARK, O_RDONLY);
	struct flock lock = { .l_type = F_WRLCK };

	return fd < 0 || fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

void past_visit(struct archive *archive, const struct host_store *store, const char *account,
		int64_t around, sample_visitor *visit, void *context)
{
	struct history_sample both[2] = { 0 }, *sample = both, *last = both + 1;
	AUTO_CLOSE int held = -1;
	struct history_reader reader;
	int64_t now = time(NULL);

	history_reader_start(&reader, store->fd, account, HISTORY_SAMPLES, 0);
	held = history_reader_hold(&reader);
	if (around)
		history_seek(&reader, around - TIME_MARGIN);
	for (int later = 0; later < SAMPLES_BEYOND && history_sample_next(&reader, sample);) {
		later += around && sample->time > around + TIME_MARGIN && sample->time <= now;
		if (!sample->limits &&
		    sample->detail[DETAIL_SANDBOX] == last->detail[DETAIL_SANDBOX])
			visit_idle(last, sample->time - sample->seconds, visit, context);
		visit(sample, false, context);
		if (sample->limits)
			continue;
		last = sample;
		sample = both + (sample == both);
	}
	if (last->detail[DETAIL_IDLE_PROCESSES] > 0 && may_still_run(store, account))
		visit_idle(last, now, visit, context);
	if (archive)
		archive_note_trouble(archive, store, &reader);
}

struct short_text host_pressure_text(const struct host_state *host)
{
	const float *pressure = host->of + HOST_PRESSURE;
	struct short_text out = { "-" };

	if (pressure[0] >= 0)
		text_format(out.text, sizeof(out.text), "%.0f/%.0f/%.0f%%", pressure[0],
			    pressure[1], pressure[2]);
	return out;
}

static void add_to_use(struct history_sample *sample, bool idle, void *context)
{
	struct past_use *use = context;
	int64_t seconds =
		MIN(sample->time, use->to) - MAX(sample->time - sample->seconds, use->from - 1);
	double share = (double)seconds / sample->seconds,
	       cpu = share * (double)sample->of[FIGURE_CPU] / 100;

	/* Limits are recorded with the first sample under them, at its end. */
	if (sample->limits && (!use->seconds && (sample->time <= use->to + 2 * (int64_t)MINUTE)))
		use->limits = *sample;
	if (sample->limits || seconds <= 0)
		return;
	use->seconds += seconds;
	use->cpu += cpu;
	use->memory = MAX(use->memory, sample->of[FIGURE_MEMORY]);
	use->processes = MAX(use->processes, sample->of[FIGURE_PROCESSES]);
	if (sample->detail[DETAIL_READ] < 0)
		return;
	use->detailed = true;
	use->logins = MAX(use->logins, sample->detail[DETAIL_LOGINS]);
	use->read += share * (double)sample->detail[DETAIL_READ];
	use->written += share * (double)sample->detail[DETAIL_WRITTEN];
	if (sample->command[0] && cpu >= use->command_cpu) {
		use->command_cpu = cpu;
		memcpy(use->command, sample->command, sizeof(use->command));
	}
	if (!idle)
		host_state_add(use->host, sample, seconds);
}

void past_use_read(struct past_use *use, struct archive *archive, const struct host_store *store,
		   const char *account)
{
	past_visit(archive, store, account, use->to, add_to_use, use);
}
