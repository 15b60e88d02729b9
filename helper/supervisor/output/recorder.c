/* Recording events and samples. */
#include "supervisor/output/recorder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/state/history/events.h"
#include "lib/state/history/host_record.h"
#include "lib/state/history/samples.h"
#include "supervisor/output/terminal.h"

#define SAMPLE_TIME (60 * SECOND)
#define NOTABLE_CPU SECOND
#define NOTABLE_MEMORY (32 * MIB)
#define HUNDREDTH (SECOND / 100)
/* Seconds after which the limits are recorded again, as the last record of them will expire. */
#define LIMITS_TIME 3600

static struct {
	int events, samples, read_mark, host_record;
	bool complained;

	/* The sample in the making. */
	bool active;
	int64_t began, last_active, memory, processes;
	/* The sandbox's figures: as last seen, and as far as they are in a sample. */
	int64_t cpu, peak_memory, peak_processes, recorded_cpu, recorded_memory;
	int64_t next_early; /* when a sample may again be written before its time */
	struct history_sample limits;
} recorder = { .events = -1, .samples = -1, .read_mark = -1, .host_record = -1 };

static void check(const char *account, int result)
{
	if (result < 0 && !recorder.complained)
		log_system(LOG_WARNING, "cannot record the history of %s: %s", account,
			   strerror(errno));
	recorder.complained |= result < 0;
}

void recorder_open(const char *state_dir, const char *name)
{
	AUTO_CLOSE int store = history_open_store(state_dir);

	/* The helper has logged what is wrong. */
	if (store < 0)
		return;
	recorder.read_mark = history_open_file(store, name, HISTORY_READ_MARK, O_RDWR);
	if (recorder.read_mark >= 0)
		check(name,
		      fcntl(recorder.read_mark, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }));
	recorder.events = history_open_file(store, name, HISTORY_EVENTS, O_RDWR | O_APPEND);
	recorder.samples = history_open_file(store, name, HISTORY_SAMPLES, O_RDWR | O_APPEND);
	recorder.host_record = host_record_open(store, 0);
}

int recorder_events_fd(void)
{
	return recorder.events;
}

/* A sandbox may outlast its records on a host where nobody logs in. */
static void expire_own(const struct sandbox *sandbox)
{
	struct host_record host_record;

	if (!host_record_read(recorder.host_record, &host_record) || host_record.keep == 0)
		return;
	check(sandbox->user,
	      history_expire(recorder.events, HISTORY_EVENTS, host_record_expiry(&host_record)));
	check(sandbox->user,
	      history_expire(recorder.samples, HISTORY_SAMPLES, host_record_expiry(&host_record)));
}

static void record_limits(const struct sandbox *sandbox, int64_t time)
{
	const struct budget *budget = &sandbox->budget;
	struct history_sample *last = &recorder.limits;
	struct history_sample limits = {
		.time = time,
		.limits = true,
		.enforced = sandbox->terms.of[SET_ENFORCE],
		.of = { budget->memory, budget->cpu, budget->processes },
	};
	bool old = llabs(time - last->time) >= LIMITS_TIME;

	if (old && last->time)
		expire_own(sandbox);
	if (!old && limits.enforced == last->enforced &&
	    memcmp(limits.of, last->of, sizeof(limits.of)) == 0)
		return;
	check(sandbox->user, history_sample_append(recorder.samples, &limits));
	*last = limits;
}

static void record_sample(const struct sandbox *sandbox)
{
	int64_t cpu = (recorder.cpu - recorder.recorded_cpu) / HUNDREDTH;
	struct history_sample sample = {
		.time = time(NULL) - (clock_now() - recorder.last_active) / SECOND,
		.seconds = (int)((recorder.last_active - recorder.began + SECOND / 2) / SECOND),
		.of = { recorder.memory, cpu, recorder.processes },
	};

	if (!recorder.active)
		return;
	record_limits(sandbox, sample.time);
	check(sandbox->user, history_sample_append(recorder.samples, &sample));
	recorder.recorded_cpu += cpu * HUNDREDTH;
	recorder.recorded_memory = recorder.memory;
	recorder.active = false;
}

static void add_to_sample(const struct sandbox *sandbox)
{
	int64_t memory = sandbox->memory.used, processes = (int64_t)sandbox->members.count;
	int64_t now, from;

	if (recorder.samples < 0 ||
	    (sandbox->cpu.total <= recorder.cpu && sandbox->memory.peak <= recorder.peak_memory &&
	     (int64_t)sandbox->members.peak <= recorder.peak_processes))
		return;
	now = clock_now();
	/* Work that goes on is covered without a gap. */
	from = recorder.active && now - recorder.last_active < SAMPLE_TIME ? recorder.last_active
									   : now;
	if (now - recorder.began >= SAMPLE_TIME)
		record_sample(sandbox);
	if (!recorder.active) {
		recorder.began = from;
		recorder.memory = recorder.processes = 0;
		recorder.active = true;
	}
	/* A peak may have come and gone within one turn. */
	if (sandbox->memory.peak > recorder.peak_memory)
		memory = recorder.peak_memory = sandbox->memory.peak;
	if ((int64_t)sandbox->members.peak > recorder.peak_processes)
		processes = recorder.peak_processes = (int64_t)sandbox->members.peak;
	recorder.memory = MAX(recorder.memory, memory);
	recorder.processes = MAX(recorder.processes, processes);
	recorder.cpu = MAX(recorder.cpu, sandbox->cpu.total);
	recorder.last_active = now;
}

/* The next turn may be days away, and a report should not lack a short job until then. */
static bool is_worth_writing_now(const struct sandbox *sandbox)
{
	return recorder.active && sandbox->meter.due == NEVER &&
	       (recorder.cpu - recorder.recorded_cpu >= NOTABLE_CPU ||
		recorder.memory >= recorder.recorded_memory + NOTABLE_MEMORY) &&
	       clock_now() >= recorder.next_early;
}

void recorder_observe(const struct sandbox *sandbox)
{
	add_to_sample(sandbox);
	if (!is_worth_writing_now(sandbox))
		return;
	record_sample(sandbox);
	recorder.next_early = clock_now() + SAMPLE_TIME;
}

/* A detached tmux has terminals too, but nobody sits at those. */
static bool is_watched(const struct sandbox *sandbox)
{
	const struct member *member;
	struct proc_stat stat;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->leader && member->login->session.fd >= 0 &&
		    proc_stat(member->pid, &stat) && stat.terminal)
			return true;
	return false;
}

void recorder_limit(const struct sandbox *sandbox, const struct limit_hit *hit, const char *pairs)
{
	if (recorder.events < 0)
		return;
	if (recorder.host_record >= 0)
		check(sandbox->user,
		      host_record_count(recorder.host_record, hit->name, limit_action_name(hit),
					1 + hit->suppressed));
	if (hit->action == LIMIT_KILLED && !hit->not_enforced)
		check(sandbox->user,
		      history_kill_append(recorder.events, pairs, is_watched(sandbox)));
	else
		check(sandbox->user, history_event_append(recorder.events, "limit", pairs));
}

void recorder_event(const struct sandbox *sandbox, const char *event, const char *pairs)
{
	if (recorder.events < 0)
		return;
	if (strcmp(event, "close") == 0 || strcmp(event, "exit") == 0) {
		add_to_sample(sandbox);
		record_sample(sandbox);
	}
	check(sandbox->user, history_event_append(recorder.events, event, pairs));
}

/* The supervisor knows no time zone, and an age needs none. */
static struct short_text age_of(int64_t then)
{
	int64_t age = MAX(time(NULL) - then, 0);

	return text_duration(age - age % (age >= HISTORY_DAY ? 3600 : age >= 60 ? 60 : 1));
}

void recorder_tell(struct sandbox *sandbox, pid_t pid, dev_t terminal)
{
	char mark[32] = "";
	struct history_reader reader;
	struct lost_jobs lost;
	off_t read_mark;

	if (recorder.events < 0 || recorder.read_mark < 0 ||
	    pread(recorder.read_mark, mark, sizeof(mark) - 1, 0) < 0)
		return;
	read_mark = strncmp(mark, "v1 ", 3) == 0 ? MAX(strtoll(mark + 3, NULL, 10), 0) : 0;
	history_reader_start(&reader, recorder.events, NULL, NULL, read_mark);
	lost_jobs_find(&lost, &reader, sandbox->address.uid, 0, true);
	for (const struct lost_job *job = lost.latest; job < lost.latest + lost.count; job++)
		if (!terminal_print(sandbox, pid, terminal, "while you were away, %s ago: %s",
				    age_of(job->time).text, job->text))
			return;
	if (lost.total > lost.count)
		terminal_print(sandbox, pid, terminal,
			       "and %zu more before that (see `sandlock history`)",
			       lost.total - lost.count);
	text_format(mark, sizeof(mark), "v1 %020" PRId64 "\n", (int64_t)reader.offset);
	check(sandbox->user, pwrite(recorder.read_mark, mark, strlen(mark), 0) < 0 ? -1 : 0);
}
