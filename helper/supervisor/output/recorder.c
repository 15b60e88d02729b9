/* Recording events and samples. */
#include "supervisor/output/recorder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/host_use.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/state/history/events.h"
#include "lib/state/history/host_record.h"
#include "lib/state/history/samples.h"
#include "supervisor/output/terminal.h"

#define SAMPLE_TIME (60 * SECOND)
#define NOTABLE_CPU SECOND
#define NOTABLE_MEMORY (32 * MIB)
#define NOTABLE_HOST_CPU 40 /* percent of all cores */
#define HOST_GAP (2 * SECOND)
/* The kernel counts in hundredths of a second, so a shorter time gives no rate. */
#define SHORTEST_RATE (SECOND / 4)
#define HUNDREDTH (SECOND / 100)
/* Seconds after which the limits are recorded again, as the last record of them will expire. */
#define LIMITS_TIME 3600

static struct {
	int events, samples, read_mark, host_record;
	bool complained;

	/* The sample in the making. */
	bool active;
	int64_t began, last_active, busiest_cpu;
	struct history_sample sample;
	/* The host: when the sample began, and as last read. */
	struct host_use host_before, host;
	int64_t host_read;
	/* The sandbox's figures: as last seen, and as far as they are in a sample. */
	int64_t cpu, peak_memory, peak_processes, recorded_cpu, recorded_memory;
	struct disk_io recorded_disk;
	int64_t recorded_until;
	int64_t next_early; /* when a sample may again be written before its time */
	struct history_sample limits;
	struct history_parts written;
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
	check(sandbox->user, history_sample_append(recorder.samples, &recorder.written, &limits));
	*last = limits;
}

static void record_sample(const struct sandbox *sandbox)
{
	struct history_sample *sample = &recorder.sample;
	struct disk_io *disk = &recorder.recorded_disk;
	struct member *member;

	if (!recorder.active)
		return;
	sample->time = time(NULL) - (clock_now() - recorder.last_active) / SECOND;
	sample->seconds = (int)((recorder.last_active - recorder.began + SECOND / 2) / SECOND);
	sample->of[FIGURE_CPU] = (recorder.cpu - recorder.recorded_cpu) / HUNDREDTH;
	/* The first sample only shows that the sandbox is there, and holds back no other. */
	recorder.recorded_until = recorder.limits.time ? recorder.last_active : -SAMPLE_TIME;
	record_limits(sandbox, sample->time);
	check(sandbox->user, history_sample_append(recorder.samples, &recorder.written, sample));
	recorder.recorded_cpu += sample->of[FIGURE_CPU] * HUNDREDTH;
	recorder.recorded_memory = sample->of[FIGURE_MEMORY];
	disk->read += sample->detail[DETAIL_READ];
	disk->written += sample->detail[DETAIL_WRITTEN];
	/* The figures of a child that nobody waited for are gone, and must not hide later I/O. */
	if (!sandbox->meter.members_changed)
		*disk = (struct disk_io){ MIN(disk->read, sandbox->meter.disk.read),
					  MIN(disk->written, sandbox->meter.disk.written) };
	LIST_FOREACH(member, &sandbox->members.all, link)
		member->recorded_cpu = member->cpu - member->ran;
	recorder.active = false;
}

static void raise_detail(enum sample_detail detail, int64_t value)
{
	recorder.sample.detail[detail] = MAX(recorder.sample.detail[detail], value);
}

/* A hundred times the number after `key` in a file of the kernel's; -1 if there is none. */
static int64_t read_hundredths(const char *path, const char *key)
{
	char text[128];

	if (fd_read_file(AT_FDCWD, path, text, sizeof(text)) <= 0 || !text_starts(text, key))
		return -1;
	return (int64_t)(strtod(text + strlen(key), NULL) * 100 + 0.5);
}

/* The host is read while the sandbox is active, since a sample may be written days later. */
static void add_host(int64_t now)
{
	static const char *const pressures[] = { "/proc/pressure/cpu", "/proc/pressure/memory",
						 "/proc/pressure/io" };
	struct host_use *host = &recorder.host;
	int64_t *detail = recorder.sample.detail, available;

	*host = recorder.host_before;
	host_use_sample(host);
	recorder.host_read = now;
	if (!recorder.host_before.ticks)
		recorder.host_before = *host;
	else if (now - recorder.began >= SHORTEST_RATE)
		detail[DETAIL_HOST_CPU] = host->cpu;
	available = host->memory_size ? host->memory_size - host->memory : -1;
	if (detail[DETAIL_AVAILABLE] < 0 || available < detail[DETAIL_AVAILABLE])
		detail[DETAIL_AVAILABLE] = available;
	detail[DETAIL_CORES] = host->cores;
	detail[DETAIL_HOST_MEMORY] = host->memory_size;
	raise_detail(DETAIL_LOAD, read_hundredths("/proc/loadavg", ""));
	for (size_t i = 0; i < ARRAY_SIZE(pressures); i++) {
		int64_t share = read_hundredths(pressures[i], "some avg10=");

		raise_detail(DETAIL_CPU_PRESSURE + i, share < 0 ? -1 : (share + 50) / 100);
	}
}

static void find_busiest(const struct sandbox *sandbox)
{
	const struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		/* Until its exec(), a login's first process has the name of sshd or su. */
		if (member->cpu - member->recorded_cpu <= recorder.busiest_cpu ||
		    (member->leader && member->stat.before_exec))
			continue;
		recorder.busiest_cpu = member->cpu - member->recorded_cpu;
		strncpy(recorder.sample.command, member->stat.command,
			sizeof(recorder.sample.command));
	}
}

/* Each change of these costs a record, so they follow a sandbox only at rest, and not closely. */
static void add_idle_use(const struct sandbox *sandbox)
{
	int64_t *detail = recorder.sample.detail;

	detail[DETAIL_IDLE_LOGINS] = (int64_t)logins_count_open(sandbox);
	if (sandbox->meter.busy_threads > 0 && sandbox->members.count > 0)
		return;
	detail[DETAIL_IDLE_PROCESSES] = (int64_t)sandbox->members.count;
	if (llabs(sandbox->memory.used - detail[DETAIL_IDLE_MEMORY]) > sandbox->memory.used / 8)
		detail[DETAIL_IDLE_MEMORY] = sandbox->memory.used;
}

static void begin_sample(const struct sandbox *sandbox, int64_t now)
{
	struct history_sample *sample = &recorder.sample;
	/* Work that goes on is covered without a gap. */
	bool goes_on = recorder.last_active && now - recorder.last_active < SAMPLE_TIME;

	recorder.began = goes_on ? recorder.last_active : now;
	recorder.host_before = goes_on ? recorder.host : (struct host_use){ 0 };
	recorder.busiest_cpu = 0;
	recorder.active = true;
	memset(sample->of, 0, sizeof(sample->of));
	memset(sample->command, 0, sizeof(sample->command));
	for (enum sample_detail i = 0; i <= DETAIL_LOGINS; i++)
		sample->detail[i] = i == DETAIL_READ || i == DETAIL_WRITTEN ? 0 : -1;
	sample->detail[DETAIL_SANDBOX] = sandbox->began / MSEC % 4096;
	add_host(now);
}

static void add_to_sample(const struct sandbox *sandbox)
{
	int64_t memory = sandbox->memory.used, processes = (int64_t)sandbox->members.count;
	int64_t now = clock_now(), *of = recorder.sample.of;

	if (now - recorder.began >= SAMPLE_TIME)
		record_sample(sandbox);
	if (!recorder.active)
		begin_sample(sandbox, now);
	else if (now - recorder.host_read >=
		 (recorder.sample.detail[DETAIL_HOST_CPU] < 0 ? SHORTEST_RATE : HOST_GAP))
		add_host(now);
	/* A peak may have come and gone within one turn. */
	if (sandbox->memory.peak > recorder.peak_memory)
		memory = recorder.peak_memory = sandbox->memory.peak;
	if ((int64_t)sandbox->members.peak > recorder.peak_processes)
		processes = recorder.peak_processes = (int64_t)sandbox->members.peak;
	of[FIGURE_MEMORY] = MAX(of[FIGURE_MEMORY], memory);
	of[FIGURE_PROCESSES] = MAX(of[FIGURE_PROCESSES], processes);
	raise_detail(DETAIL_READ, sandbox->meter.disk.read - recorder.recorded_disk.read);
	raise_detail(DETAIL_WRITTEN, sandbox->meter.disk.written - recorder.recorded_disk.written);
	raise_detail(DETAIL_LOGINS, (int64_t)logins_count_open(sandbox));
	find_busiest(sandbox);
	recorder.cpu = MAX(recorder.cpu, sandbox->cpu.total);
	recorder.last_active = now;
}

static bool has_news(const struct sandbox *sandbox)
{
	return sandbox->cpu.total > recorder.cpu || sandbox->memory.peak > recorder.peak_memory ||
	       (int64_t)sandbox->members.peak > recorder.peak_processes;
}

/* The next turn may be days away. Until then a report should lack no job, and no slow host. */
static bool is_worth_writing_now(void)
{
	const int64_t *detail = recorder.sample.detail;

	if (!recorder.limits.time ||
	    (detail[DETAIL_HOST_CPU] >= NOTABLE_HOST_CPU * detail[DETAIL_CORES] &&
	     clock_now() - recorder.recorded_until >= SAMPLE_TIME))
		return true;
	if (clock_now() < recorder.next_early ||
	    (recorder.cpu - recorder.recorded_cpu < NOTABLE_CPU &&
	     recorder.sample.of[FIGURE_MEMORY] < recorder.recorded_memory + NOTABLE_MEMORY))
		return false;
	recorder.next_early = clock_now() + SAMPLE_TIME;
	return true;
}

void recorder_observe(const struct sandbox *sandbox)
{
	if (recorder.samples < 0)
		return;
	if (has_news(sandbox))
		add_to_sample(sandbox);
	if (!recorder.active || clock_now() - recorder.last_active >= SAMPLE_TIME)
		return;
	add_idle_use(sandbox);
	if (sandbox->meter.due == NEVER && is_worth_writing_now())
		record_sample(sandbox);
}

/* A logout and the sandbox's end are always in a sample, which says what is left. */
static void record_last(const struct sandbox *sandbox)
{
	if (recorder.samples < 0 || !(recorder.active || has_news(sandbox) ||
				      recorder.sample.detail[DETAIL_IDLE_PROCESSES] ||
				      recorder.sample.detail[DETAIL_IDLE_LOGINS]))
		return;
	add_to_sample(sandbox);
	add_host(recorder.last_active);
	add_idle_use(sandbox);
	record_sample(sandbox);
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
	if (strcmp(event, "close") == 0 || strcmp(event, "exit") == 0)
		record_last(sandbox);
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
