/*
 * max_processes without a cgroup.
 *
 * The kernel says who is about to fork, but not what came of it. So each fork that is allowed (a
 * pending clone) counts as a process until it is known to be over and its child has been looked for
 * among the pids given out since. The sum never falls below the truth, which makes the cap exact;
 * and a fork is refused only on the count of living members, which makes the refusal just. In
 * between, it waits.
 */
#include "supervisor/budget/metered/metered.h"

#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"

/* Most processes are gone by the first sweep, and so cost nothing; but max_cpu must see them. */
#define SWEEP_GAP (8 * MSEC)
#define SWEEP_GAP_WITH_CPU_CAP MSEC
/* To keep single commands fast, this percentage of max_cpu may go unmetered in each period. */
#define UNSEEN_PERCENT 4
#define UNSEEN_PERIOD (10 * SECOND)
#define SWEEP_GAP_MAX (250 * MSEC)
/* After a longer gap the pids may have gone all the way round. */
#define WRAP_TIME (500 * MSEC)

/* A fork that has not been answered. */
struct waiter {
	struct call call;
	struct login *login;
	int64_t since;
	pid_t process; /* if that belongs to a nested run; otherwise 0 */
};

static bool is_searching(const struct metered_forks *forks)
{
	return forks->clones.count > 0 || forks->finished > 0;
}

static size_t count_unsettled(void)
{
	return metered.forks.finished + metered.forks.clones.counted;
}

static size_t discover(struct sandbox *sandbox, pid_t from)
{
	struct metered_forks *forks = &metered.forks;
	pid_t last = search_last_pid();

	if (last < forks->cursor)
		forks->from = -1;
	forks->cursor = last;
	return search_pids(sandbox, from, forks->cursor,
			   sandbox->untracked_logins ? NULL : &forks->since);
}

/* A pid is given out a moment before its process can be seen, so a search can pass it by. */
static void retrace(struct sandbox *sandbox)
{
	struct metered_forks *forks = &metered.forks;

	forks->retraced = forks->swept;
	/* What could not be read stays counted, and is looked for again. */
	forks->finished = discover(sandbox, forks->from);
	if (forks->finished == 0)
		forks->from = forks->cursor;
	for (size_t i = 0; i < forks->clones.count; i++)
		forks->from = forks->clones.all[i].from > forks->cursor
				      ? -1
				      : MIN(forks->from, forks->clones.all[i].from);
}

void metered_forks_sweep(struct sandbox *sandbox)
{
	struct metered_forks *forks = &metered.forks;
	size_t open = forks->clones.count + forks->clones.counted;
	int64_t now = clock_now();

	if (!is_searching(forks) && sandbox->untracked_logins == 0) {
		members_collect_dead(sandbox);
		return;
	}
	if (now - forks->swept > WRAP_TIME)
		forks->from = -1;
	forks->swept = now;
	/* In this order: a fork that is over by now has a child that the search below will see. */
	pending_clones_expire(&forks->clones);
	/*
	 * On a crowded host a fork stays open for seconds. If each sandbox went back over the same
	 * pids at every turn, the supervisors would leave no time for the forks to end.
	 */
	if (forks->finished > 0 || sandbox->untracked_logins > 0 ||
	    forks->clones.count + forks->clones.counted < open ||
	    now - forks->retraced >= forks->retraced - forks->granted)
		retrace(sandbox);
	else
		forks->finished = discover(sandbox, forks->cursor);
}

/* How long a new child may run before it is looked for. */
static int64_t first_gap(struct sandbox *sandbox, pid_t parent, int64_t now)
{
	const struct member *member = member_find(sandbox, parent);
	struct metered_forks *forks = &metered.forks;
	int64_t gap = MAX(pacing_leeway(sandbox), SWEEP_GAP), added, earned;

	if (sandbox->budget.cpu == SETTING_OFF)
		return gap;
	/* A child that nobody waits for takes its CPU time with it, which may be every core's. */
	if (member && (member->stat.ignored_signals & SIGNAL_BIT(SIGCHLD)))
		return SWEEP_GAP_WITH_CPU_CAP;
	added = forks->unseen_until > now ? 0 : gap * sandbox->meter.cores;
	earned = MAX(sandbox->cpu.unseen_earned, now - UNSEEN_PERIOD) +
		 added * 100 / sandbox->budget.cpu * 100 / UNSEEN_PERCENT;
	if (earned > now)
		return SWEEP_GAP_WITH_CPU_CAP;
	sandbox->cpu.unseen_earned = earned;
	if (added)
		forks->unseen_until = now + gap;
	return MIN(gap, forks->unseen_until - now);
}

static void allow(struct sandbox *sandbox, const struct waiter *waiter)
{
	const struct member *parent = member_find(sandbox, waiter->process);
	struct metered_forks *forks = &metered.forks;
	const struct call *call = &waiter->call;
	int64_t now = clock_now();
	struct nested_run *run;

	if (!is_searching(forks) && sandbox->untracked_logins == 0) {
		forks->from = forks->cursor = search_last_pid();
		forks->swept = now;
		forks->since = search_now();
	}
	forks->granted = now;
	if (!pending_clones_add(&forks->clones, (struct pending_clone){ .tid = call->tid,
									.process = waiter->process,
									.from = forks->cursor })) {
		call_fail(call, ENOMEM);
		return;
	}
	call_continue(call);
	for (run = parent ? parent->run : NULL; run; run = run->outer)
		run->watch.totals.peak_processes =
			MAX(run->watch.totals.peak_processes, (int64_t)run->members + 1);
	forks->gap = first_gap(sandbox, call->tid, now);
	due_by(&sandbox->forks.due, now + forks->gap);
	pacing_wake(sandbox);
}

static bool is_frozen(const struct sandbox *sandbox)
{
	return sandbox->paused || sandbox->cpu.throttled;
}

static enum fork_verdict judge_in_run(const struct sandbox *sandbox, const struct nested_run *run,
				      int64_t waited)
{
	const struct pending_clones *clones = &metered.forks.clones;
	int64_t cap = run->limits[SET_MAX_PROCESSES];
	struct fork_facts facts = { .cap = cap == SETTING_OFF ? SIZE_MAX
							      : (size_t)MIN(cap, INT32_MAX),
				    .living = run->members,
				    .unsettled = metered.forks.finished,
				    .doomed = run->ending,
				    .enforced = true,
				    .waited = waited };

	for (size_t i = 0; i < clones->count; i++) {
		const struct member *parent = member_find(sandbox, clones->all[i].process);

		facts.unsettled += clones->all[i].counted && parent && member_is_in(parent, run);
	}
	return decide_fork(&facts);
}

/* *run is the nested run that does not allow it, or NULL if the verdict is the sandbox's. */
static enum fork_verdict judge(const struct sandbox *sandbox, const struct waiter *waiter,
			       int64_t now, struct nested_run **run)
{
	const struct member *parent = member_find(sandbox, waiter->process);

	for (*run = parent ? parent->run : NULL; *run; *run = (*run)->outer) {
		enum fork_verdict verdict = judge_in_run(sandbox, *run, now - waiter->since);

		if (verdict != FORK_ALLOW)
			return verdict;
	}
	return decide_fork(&(struct fork_facts){ .cap = forks_cap(sandbox, waiter->login),
						 .living = sandbox->members.count,
						 .unsettled = count_unsettled(),
						 .doomed = waiter->login->ending &&
							   now >= waiter->login->kill_at,
						 .held = is_frozen(sandbox),
						 .enforced = sandbox->terms.of[SET_ENFORCE],
						 .waited = now - waiter->since });
}

/* Returns false if the fork has to go on waiting. */
static bool answer(struct sandbox *sandbox, struct waiter *waiter, int64_t now)
{
	struct nested_run *run;
	enum fork_verdict verdict = judge(sandbox, waiter, now, &run);
	struct metered_forks *forks = &metered.forks;
	const struct call *call = &waiter->call;

	if (verdict == FORK_WAIT) {
		if (is_frozen(sandbox))
			waiter->since = now;
		else
			due_by(&sandbox->forks.due, now + MSEC);
		return false;
	}
	if (verdict == FORK_DOOMED) {
		call_fail(call, EAGAIN);
		return true;
	}
	if (run)
		notice_run_limit(sandbox, run,
				 &(struct limit_hit){ .setting = SET_MAX_PROCESSES,
						      .action = LIMIT_REFUSED,
						      .use = (int64_t)run->members,
						      .pid = waiter->process });
	else if (verdict == FORK_OVER_CAP)
		notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_PROCESSES,
							   .action = LIMIT_REFUSED,
							   .use = (int64_t)sandbox->members.count,
							   .pid = call->tid });
	if (verdict == FORK_ALLOW || (!run && !sandbox->terms.of[SET_ENFORCE])) {
		allow(sandbox, waiter);
		return true;
	}
	call_fail(call, EAGAIN);
	forks->rest_until = decide_rest(forks->rest_until, now);
	if (run)
		return true;
	sandbox->forks.refused = now;
	forks_note_refusals(sandbox, 1);
	return true;
}

void metered_forks_settle(struct sandbox *sandbox)
{
	struct metered_forks *forks = &metered.forks;
	size_t kept = 0;
	int64_t now;

	metered_forks_sweep(sandbox);
	now = clock_now();
	if (is_searching(forks)) {
		forks->gap = MIN(2 * forks->gap, SWEEP_GAP_MAX);
		due_by(&sandbox->forks.due, now + forks->gap);
	}
	for (size_t i = 0; i < forks->queue_count; i++)
		if (!answer(sandbox, &forks->queue[i], now))
			forks->queue[kept++] = forks->queue[i];
	forks->queue_count = kept;
}

static bool surely_has_room(const struct sandbox *sandbox, const struct login *login)
{
	return sandbox->members.count + count_unsettled() < forks_cap(sandbox, login);
}

bool metered_forks_have_room(struct sandbox *sandbox, const struct login *login, bool forked)
{
	/* The carrier's forks are trapped like any other. */
	if (forked || surely_has_room(sandbox, login))
		return true;
	metered_forks_sweep(sandbox);
	return surely_has_room(sandbox, login);
}

/* Most children are gone before the next poll, so a run's peak counts each at its fork. */
static void count_fork_in_totals(struct sandbox *sandbox, struct login *login)
{
	int64_t *peak = &login->watch.totals.peak_processes;

	metered_forks_sweep(sandbox);
	if (!sandbox->terms.of[SET_ENFORCE] ||
	    limit_covers(sandbox->budget.processes, (int64_t)sandbox->members.count + 1))
		*peak = MAX(*peak, (int64_t)login->members + 1);
}

void metered_forks_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct metered_forks *forks = &metered.forks;
	struct waiter waiter = { *call, login, clock_now(), 0 };
	const struct member *parent =
		sandbox->nested.count > 0 ? member_of_thread(sandbox, login, call->tid) : NULL;
	struct nested_run *run;

	if (parent && parent->run)
		waiter.process = parent->pid;
	if (login->watch.tallied)
		count_fork_in_totals(sandbox, login);
	forks->finished += pending_clones_retire(&forks->clones, call->tid);
	if (waiter.process)
		metered_forks_sweep(sandbox);
	if (surely_has_room(sandbox, login) &&
	    judge(sandbox, &waiter, waiter.since, &run) == FORK_ALLOW) {
		allow(sandbox, &waiter);
		return;
	}
	if (!ARRAY_GROW(forks->queue, forks->queue_count)) {
		call_fail(call, ENOMEM);
		return;
	}
	forks->queue[forks->queue_count++] = waiter;
	/* Whatever thaws the sandbox makes the queue due. */
	if (!is_frozen(sandbox))
		due_by(&sandbox->forks.due, forks->rest_until);
}

void metered_forks_forget(int listener)
{
	struct metered_forks *forks = &metered.forks;
	size_t kept = 0;

	for (size_t i = 0; i < forks->queue_count; i++)
		if (forks->queue[i].call.listener != listener)
			forks->queue[kept++] = forks->queue[i];
	forks->queue_count = kept;
}
