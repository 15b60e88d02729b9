/* The back end for a sandbox in a cgroup: its events, its CPU time, and the table. */
#include "supervisor/budget/kernel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>

#include "lib/base/log.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/cpu.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/kernel_memory.h"
#include "supervisor/budget/kernel_tasks.h"
#include "supervisor/budget/reserve.h"
#include "supervisor/budget/shortage.h"
#include "supervisor/state/keeper.h"
#include "supervisor/state/notice.h"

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

int kernel_begin(struct sandbox *sandbox, const struct cgroup_files *files)
{
	static const char *const events[] = { "memory.events", "pids.events",
					      CGROUP_MAIN "/pids.events",
					      CGROUP_RESERVE "/pids.events" };
	struct source *bell = sandbox->cgroup.bells;

	_Static_assert(ARRAY_SIZE(events) < ARRAY_SIZE(sandbox->cgroup.bells), "too few bells");
	sandbox->cgroup.files = *files;
	if (keeper_give_cgroup(sandbox) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(events); i++, bell++) {
		*bell = (struct source){
			openat(files->fds[CGROUP_WORK], events[i], O_RDONLY | O_CLOEXEC), event_rang
		};
		if (listen_to(sandbox, bell) < 0)
			return -1;
	}
	*bell = (struct source){ files->fds[CGROUP_ACTIVITY], activity_rang };
	shortage_begin(sandbox);
	return bell->fd < 0 ? 0 : listen_to(sandbox, bell);
}

static int apply_cpu(struct sandbox *sandbox)
{
	int64_t *known = &sandbox->cgroup.written[CGROUP_CPU_MAX], percent = SETTING_OFF, quota;
	struct cpu_terms terms = cpu_terms_of(sandbox);

	if (terms.percent != SETTING_OFF && sandbox->terms.of[SET_ENFORCE])
		percent = decide_quota(terms, sandbox->cpu.balance, sandbox->meter.cores);
	if (percent == *known)
		return 0;
	quota = MAX(percent, 0) * (CPU_PERIOD_USEC / 100);
	/* The kernel's own burst may never exceed the quota, not even for a moment. */
	if (cgroup_put(sandbox, CGROUP_CPU_BURST, "0") < 0 ||
	    (quota ? cgroup_put(sandbox, CGROUP_CPU_MAX, "%" PRId64 " %d", quota, CPU_PERIOD_USEC)
		   : cgroup_put(sandbox, CGROUP_CPU_MAX, "max")) < 0 ||
	    cgroup_put(sandbox, CGROUP_CPU_BURST, "%" PRId64, quota) < 0)
		return -1;
	*known = percent;
	return 0;
}

/*
 * Weights divide each core, but not the quota: a bomb on many cores spends that in a moment. So
 * while a rescue is kept waiting, the rest of the sandbox gets half.
 */
static int yield_to_reserve(struct sandbox *sandbox)
{
	struct cgroup *cgroup = &sandbox->cgroup;
	int64_t percent = cgroup->written[CGROUP_CPU_MAX], quota = SETTING_OFF;

	if (sandbox->cpu.throttled && reserve_wants_cpu(sandbox))
		cgroup->reserve_waited = clock_now();
	if (percent > 0 && clock_now() - cgroup->reserve_waited < YIELD_TIME)
		quota = MAX(percent * (CPU_PERIOD_USEC / 100) / 2, LEAST_QUOTA_USEC);
	/* The kernel's default period is ours. */
	return cgroup_put_limit(sandbox, CGROUP_MAIN_CPU_MAX, quota);
}

static void enforce_cpu(struct sandbox *sandbox)
{
	struct cpu *cpu = &sandbox->cpu;
	struct cgroup_text stat;
	int64_t used, throttled;

	cgroup_read(sandbox, CGROUP_WORK, "cpu.stat", &stat);
	used = MAX(cgroup_figure(&stat, "usage_usec") * 1000 - cpu->total, 0);
	throttled = cgroup_figure(&stat, "nr_throttled");
	cpu_charge_cgroup(sandbox, used);
	cpu_settle(sandbox, used);
	cpu->throttled = throttled > sandbox->cgroup.throttled;
	sandbox->cgroup.throttled = MAX(throttled, sandbox->cgroup.throttled);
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
	return kernel_memory_apply(sandbox) < 0 || kernel_tasks_apply(sandbox) < 0
		       ? -1
		       : apply_cpu(sandbox);
}

static void settle(struct sandbox *sandbox)
{
	kernel_tasks_sweep(sandbox);
	kernel_tasks_enforce(sandbox);
}

static void enforce(struct sandbox *sandbox)
{
	forks_watch_tasks(sandbox);
	kernel_tasks_enforce(sandbox);
	kernel_memory_enforce(sandbox);
	enforce_cpu(sandbox);
}

/* A shell can start a job between two ticks, which rings no member's doorbell. */
static int64_t rest(struct sandbox *sandbox)
{
	if (sandbox->forks.counted_grants > 0 && !sandbox->paused)
		return LONGEST_GAP;
	return sandbox->cgroup.files.fds[CGROUP_ACTIVITY] < 0 ? GAP_WITHOUT_ACTIVITY_BELL : NEVER;
}

static void freeze(struct sandbox *sandbox, bool frozen)
{
	if (cgroup_put(sandbox, CGROUP_FREEZE, "%d", frozen) < 0)
		log_system(LOG_ERR, "cannot set cgroup.freeze: %s", strerror(errno));
}

const struct backend kernel_backend = {
	.apply = apply,
	.sweep = kernel_tasks_sweep,
	.settle = settle,
	.measure = kernel_memory_measure,
	.fits = kernel_memory_fits,
	.enforce = enforce,
	.rest = rest,
	.pause = freeze,
};
