/*
 * Some files in /proc take a lock that the process itself holds in fork(), exec() or mmap(). The
 * holder may be waiting for a core behind a hundred others, or sleeping at memory.high, and no
 * signal ends the reader's wait. So the supervisor looks at who is busy before it reads those.
 */
#include "supervisor/budget/cgroup/cgroup.h"

#include "supervisor/budget/decide_limits.h"

#define THREADS_PER_CORE 16
/* Of a process with more threads, so many stand for the rest. */
#define THREADS_SAMPLED 64
#define OLDEST_COUNT (100 * MSEC)
#define LONGEST_WALK (250 * MSEC)
/* A process that has run so long is past its exec(). */
#define START_TIME (100 * MSEC)

static bool is_busy(pid_t tid)
{
	struct proc_stat stat;

	return proc_stat_nowait(tid, &stat) && (stat.state == 'R' || stat.state == 'D');
}

static int count_busy_threads(const struct member *member)
{
	int stride = member->stat.threads / THREADS_SAMPLED + 1, busy = 0;
	AUTO_CLOSEDIR DIR *threads = NULL;
	pid_t tid;

	if (member->stat.threads <= 1)
		return is_busy(member->pid);
	threads = opendir(proc_path(member->pid, "task").text);
	/* The first busy thread counts once. Each further one stands for `stride` threads. */
	for (int i = 0; (tid = proc_next_number(threads)) >= 0; i++)
		if (i % stride == 0 && is_busy(tid))
			busy += busy ? stride : 1;
	return busy;
}

static int64_t usable_cores(const struct sandbox *sandbox)
{
	const struct login *latest = LIST_FIRST(&sandbox->logins);
	int64_t cores = sandbox->meter.cores;

	if (latest && CPU_COUNT(&latest->cores) > 0)
		cores = MIN(cores, CPU_COUNT(&latest->cores));
	return sandbox->budget.cpu == SETTING_OFF ? cores
						  : MIN(cores, sandbox->budget.cpu / 100 + 1);
}

/*
 * Processes that replace each other are gone before they are counted, and the more so the longer
 * the supervisor has been kept waiting. So this goes by the last poll, however long ago that was.
 */
static bool presses_on_cap(const struct sandbox *sandbox)
{
	return sandbox->members.count > 0 && sandbox->forks.refused &&
	       sandbox->meter.polled - sandbox->forks.refused < 2 * LONGEST_REST;
}

bool contention_is_high(struct sandbox *sandbox)
{
	struct meter *meter = &sandbox->meter;
	struct member *member;
	int64_t busy = 0;

	if (clock_now() - cgroup.crowd_counted < OLDEST_COUNT)
		return meter->crowded;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		int threads = count_busy_threads(member);

		member->busy = threads > 0;
		busy += threads;
	}
	cgroup.crowd_counted = clock_now();
	meter->crowded =
		busy >= THREADS_PER_CORE * usable_cores(sandbox) || presses_on_cap(sandbox);
	return meter->crowded;
}

static bool blocks_stat(struct sandbox *sandbox, const struct member *member)
{
	const struct meter *meter = &sandbox->meter;

	if (member->cpu >= START_TIME)
		return false;
	if (presses_on_cap(sandbox))
		return is_busy(member->pid);
	/* The cheap signs first: this is asked at every sample. */
	return sandbox->members.count >= THREADS_PER_CORE &&
	       (meter->crowded || meter->busy_threads >= THREADS_PER_CORE) &&
	       contention_is_high(sandbox) && is_busy(member->pid);
}

/* As of the last contention_is_high(). */
static bool blocks_mappings(const struct sandbox *sandbox, const struct member *member)
{
	int64_t began = cgroup.walk_began;
	bool late = began && clock_now() - began > LONGEST_WALK;

	return member->busy && (sandbox->meter.crowded || late || member->stat.threads > 1 ||
				member->stat.state == 'D');
}

bool contention_blocks(struct sandbox *sandbox, const struct member *member,
		       enum member_files files)
{
	return files == FILES_STAT ? blocks_stat(sandbox, member)
				   : blocks_mappings(sandbox, member);
}
