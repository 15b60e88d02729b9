/* The back end for a sandbox in a cgroup: its events, its CPU time, and the table. */
#include "supervisor/budget/cgroup/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>

#include "lib/base/log.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/meter.h"
#include "supervisor/keeper/keeper.h"
#include "supervisor/output/notice.h"

#define CPU_PERIOD_USEC 100000
#define LEAST_QUOTA_USEC 1000
#define YIELD_TIME SECOND
/* A fork bomb, or a copy that fills the page cache, rings without end. */
#define EVENT_GAP (20 * MSEC)
#define GAP_WITHOUT_ACTIVITY_BELL SECOND

static void event_rang(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	(void)source;
	(void)events;
	due_by(&sandbox->meter.due, sandbox->meter.polled + EVENT_GAP);
}

static void activity_rang(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	(void)source;
	(void)events;
	due_by(&sandbox->meter.due, sandbox->meter.polled + LONGEST_GAP);
}

/* These files are always readable, so only the edge tells anything. */
static int listen_to(struct sandbox *sandbox, struct source *bell)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.ptr = bell };

	return bell->fd < 0 ? -1 : epoll_ctl(sandbox->epoll, EPOLL_CTL_ADD, bell->fd, &event);
}

static int apply_cpu(struct sandbox *sandbox)
{
	int64_t percent = SETTING_OFF, quota;
	struct cpu_terms terms = cpu_terms_of(sandbox);

	if (terms.percent != SETTING_OFF && sandbox->terms.of[SET_ENFORCE])
		percent = decide_quota(terms, sandbox->cpu.balance, sandbox->meter.cores);
	if (percent == cgroup.cpu_percent)
		return 0;
	quota = MAX(percent, 0) * (CPU_PERIOD_USEC / 100);
	/* The kernel's own burst may never exceed the quota, not even for a moment. */
	if (cgroup_put(CGROUP_CPU_BURST, "0") < 0 ||
	    (quota ? cgroup_put(CGROUP_CPU_MAX, "%" PRId64 " %d", quota, CPU_PERIOD_USEC)
		   : cgroup_put(CGROUP_CPU_MAX, "max")) < 0 ||
	    cgroup_put(CGROUP_CPU_BURST, "%" PRId64, quota) < 0)
		return -1;
	cgroup.cpu_percent = percent;
	return 0;
}

/* As of the last sample. */
static bool reserve_wants_cpu(const struct sandbox *sandbox)
{
	const struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login->rescue && member->stat.state == 'R')
			return true;
	return false;
}

/*
 * Weights divide each core, but not the quota: a bomb on many cores spends that in a moment. So
 * while a rescue is kept waiting, the rest of the sandbox gets half.
 */
static int yield_to_reserve(struct sandbox *sandbox)
{
	int64_t percent = cgroup.cpu_percent, quota = SETTING_OFF;

	if (sandbox->cpu.throttled && reserve_wants_cpu(sandbox))
		cgroup.reserve_waited = clock_now();
	if (percent > 0 && clock_now() - cgroup.reserve_waited < YIELD_TIME)
		quota = MAX(percent * (CPU_PERIOD_USEC / 100) / 2, LEAST_QUOTA_USEC);
	/* The kernel's default period is ours. */
	return cgroup_put_limit(CGROUP_MAIN_CPU_MAX, quota);
}

/* While there is only one login, the cgroup's exact CPU time is all that login's. */
static struct login *sole_login(const struct sandbox *sandbox)
{
	struct login *first = LIST_FIRST(&sandbox->logins);

	return first && !LIST_NEXT(first, link) ? first : NULL;
}

/* The sandbox's totals are the kernel's. */
static void charge(struct sandbox *sandbox, struct login *login, int64_t time, int64_t bytes)
{
	(void)bytes;
	if (!sole_login(sandbox))
		login->watch.cpu += time;
}

static void enforce_cpu(struct sandbox *sandbox)
{
	struct cpu *cpu = &sandbox->cpu;
	struct cgroup_text stat;
	int64_t used, throttled;

	cgroup_read(CGROUP_WORK, "cpu.stat", &stat);
	used = MAX(cgroup_figure(&stat, "usage_usec") * 1000 - cpu->total, 0);
	throttled = cgroup_figure(&stat, "nr_throttled");
	if (sole_login(sandbox))
		sole_login(sandbox)->watch.cpu += used;
	cpu->total += used;
	cpu_settle(sandbox, used);
	cpu->throttled = throttled > cgroup.throttled;
	cgroup.throttled = MAX(throttled, cgroup.throttled);
	if (cpu->throttled || (cpu->balance < 0 && !sandbox->terms.of[SET_ENFORCE]))
		notice_throttle(sandbox);
	/* Only a burst is ever paid back. */
	if (!sandbox->terms.of[SET_ENFORCE] || cpu_terms_of(sandbox).burst == 0)
		cpu->balance = MAX(cpu->balance, 0);
	if (apply_cpu(sandbox) < 0 || yield_to_reserve(sandbox) < 0)
		log_system(LOG_ERR, "cannot set cpu.max: %s", strerror(errno));
}

static int apply(struct sandbox *sandbox)
{
	if (!sandbox->cpu.has_balance)
		cpu_settle(sandbox, 0);
	return cgroup_memory_apply(sandbox) < 0 || cgroup_tasks_apply(sandbox) < 0
		       ? -1
		       : apply_cpu(sandbox);
}

static void settle(struct sandbox *sandbox)
{
	cgroup_tasks_sweep(sandbox);
	cgroup_tasks_enforce(sandbox);
}

static void enforce(struct sandbox *sandbox)
{
	forks_watch_tasks(sandbox);
	cgroup_tasks_enforce(sandbox);
	cgroup_memory_enforce(sandbox);
	enforce_cpu(sandbox);
}

/* A shell can start a job between two ticks, which rings no member's doorbell. */
static int64_t rest(struct sandbox *sandbox)
{
	if (cgroup.clones.counted > 0 && !sandbox->paused)
		return LONGEST_GAP;
	return cgroup.files.fds[CGROUP_ACTIVITY] < 0 ? GAP_WITHOUT_ACTIVITY_BELL : NEVER;
}

static void freeze(struct sandbox *sandbox, bool frozen)
{
	(void)sandbox;
	if (cgroup_put(CGROUP_FREEZE, "%d", frozen) < 0)
		log_system(LOG_ERR, "cannot set cgroup.freeze: %s", strerror(errno));
}

/* The kernel holds the limits between polls. */
static int64_t gap(const struct sandbox *sandbox, int threads)
{
	(void)sandbox;
	(void)threads;
	return LONGEST_GAP;
}

static struct load load(struct sandbox *sandbox)
{
	return (struct load){ sandbox->terms.of[SET_ENFORCE] && contention_is_high(sandbox),
			      cgroup_number(CGROUP_WORK, "pids.current", NULL) };
}

static void departed(struct sandbox *sandbox, const struct member *member)
{
	cgroup_events_departed(member);
	/* The room of its threads has to be taken back. */
	if (member->threads > 0)
		sandbox->forks.due = 0;
}

/* Every call is answered at once. */
static void forget_calls(int listener)
{
	(void)listener;
}

static void close_backend(void)
{
	cgroup_remove();
	free(take_ptr(cgroup.clones.all));
	free(take_ptr(cgroup.brk_limits.all));
}

static const struct backend backend = {
	.own_cgroup = true,
	.apply = apply,
	.enforce = enforce,
	.gap = gap,
	.rest = rest,
	.load = load,
	.sweep = cgroup_tasks_sweep,
	.search = cgroup_tasks_search,
	.charge = charge,
	.departed = departed,
	.would_block = contention_blocks,
	.has_room = cgroup_tasks_have_room,
	.place = cgroup_admit,
	.request_clone = cgroup_tasks_request,
	.forget_calls = forget_calls,
	.settle = settle,
	.measure = cgroup_memory_measure,
	.fits = cgroup_memory_fits,
	.refuse_brk = brk_limit_refuse,
	.expire_brk = brk_limit_expire,
	.enclose_run = cgroup_run_enclose,
	.release_run = cgroup_run_release,
	.pin = cgroup_pin,
	.pause = freeze,
	.kill = cgroup_kill,
	.close = close_backend,
};

int cgroup_begin(struct sandbox *sandbox, const struct cgroup_files *files)
{
	static const char *const events[] = { "memory.events", "pids.events",
					      CGROUP_MAIN "/pids.events",
					      CGROUP_RESERVE "/pids.events" };
	enum cgroup_file stop = files->fds[CGROUP_KILL] >= 0 ? CGROUP_KILL : CGROUP_FREEZE;
	struct source *bell = cgroup.bells;

	_Static_assert(ARRAY_SIZE(events) < ARRAY_SIZE(cgroup.bells), "too few bells");
	sandbox->backend->close();
	sandbox->backend = &backend;
	sandbox->can_throttle = true;
	cgroup = (struct cgroup_state){ .files = *files };
	if (keeper_give_cgroup(sandbox, (struct purge_cgroup){ files->fds[CGROUP_WORK],
							       files->fds[stop] }) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(events); i++, bell++) {
		*bell = (struct source){
			openat(files->fds[CGROUP_WORK], events[i], O_RDONLY | O_CLOEXEC), event_rang
		};
		if (listen_to(sandbox, bell) < 0)
			return -1;
	}
	*bell = (struct source){ files->fds[CGROUP_ACTIVITY], activity_rang };
	cgroup_events_begin();
	return bell->fd < 0 ? 0 : listen_to(sandbox, bell);
}
