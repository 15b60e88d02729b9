/*
 * max_processes in a cgroup. The kernel counts tasks, so pids.max is the cap plus the threads. It
 * rises before each new thread, which is the one call that is trapped: libc blocks signals around
 * it. It falls when a poll finds that threads have ended.
 */
#include "supervisor/budget/cgroup/cgroup.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"

/* A login that still gains processes this long after SIGKILL is outrunning it. */
#define OUTRUN_TIME (20 * MSEC)

struct task_counts {
	int64_t main, reserve, main_threads, reserve_threads;
	int64_t spare; /* the reserve, if a login may use it */
};

static struct task_counts count_tasks(const struct sandbox *sandbox)
{
	struct task_counts census = { 0 };
	const struct member *member;
	const struct login *login;

	LIST_FOREACH(login, &sandbox->logins, link)
		if (login->rescue)
			census.spare = RESERVE_PROCESSES;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		*(member->login->rescue ? &census.reserve : &census.main) += 1;
		*(member->login->rescue ? &census.reserve_threads : &census.main_threads) +=
			member->threads;
	}
	return census;
}

static int64_t limit_or_most(const struct sandbox *sandbox, int64_t limit)
{
	return limit == SETTING_OFF || !sandbox->terms.of[SET_ENFORCE] ? MOST_TASKS : limit;
}

int cgroup_tasks_apply(struct sandbox *sandbox)
{
	struct task_counts now = count_tasks(sandbox);
	int64_t cap = limit_or_most(sandbox, sandbox->budget.processes);
	int64_t tasks = limit_or_most(sandbox, sandbox->terms.of[SET_MAX_TASKS]);
	int64_t main = MAX(cap - now.reserve, 0), all = cap + now.spare;

	cgroup_runs_apply(sandbox);
	/* Processes that outnumber a lowered cap must not cost a thread its room. */
	if (cgroup.clones.counted > 0) {
		main = MAX(main, MIN(now.main, cgroup.ceiling - now.spare));
		all = MAX(all, MIN(now.main + now.reserve, cgroup.ceiling));
	}
	main = MIN(main + now.main_threads, tasks);
	all = now.spare ? MIN(all + now.main_threads + now.reserve_threads, tasks + RESERVE_TASKS)
			: tasks;
	if (cgroup_put_limit(CGROUP_PIDS_MAX, MIN(all, MOST_TASKS)) < 0)
		return -1;
	return cgroup_put_limit(CGROUP_MAIN_PIDS_MAX, MIN(main, MOST_TASKS));
}

/* The last limit stays, and the next poll tries again. */
static void apply_or_log(struct sandbox *sandbox)
{
	if (cgroup_tasks_apply(sandbox) < 0)
		log_system(LOG_ERR, "cannot set pids.max: %s", strerror(errno));
}

/* Books the lower bound of two: the last figure plus `more`, and threads plus pending clones. */
static void book_threads(struct member *member, int more)
{
	struct proc_stat stat;
	int has, starting = 0;

	if (!proc_thread_stat(member->pid, &stat))
		stat.threads = member->threads + 1;
	has = MAX(stat.threads - 1, 0);
	for (size_t i = 0; i < cgroup.clones.count; i++)
		starting +=
			cgroup.clones.all[i].counted && cgroup.clones.all[i].process == member->pid;
	member->threads = MIN(MAX(member->threads, has) + more, has + starting);
}

void cgroup_tasks_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct member *member = member_of_thread(sandbox, login, call->tid);

	pending_clones_retire(&cgroup.clones, call->tid);
	/* The carrier has no part in the budget. */
	if (member &&
	    pending_clones_add(&cgroup.clones, (struct pending_clone){ .tid = call->tid,
								       .process = member->pid })) {
		cgroup.had_threads = true;
		book_threads(member, 1);
		apply_or_log(sandbox);
		pacing_wake(sandbox);
	}
	call_continue(call);
}

static void consider_listed(struct sandbox *sandbox, const char *file)
{
	AUTO_FCLOSE FILE *list = fd_open_stream(cgroup.files.fds[CGROUP_WORK], file);
	char line[16];

	/* What cannot be read just now is still listed at the next sweep. */
	while (list && fgets(line, sizeof(line), list))
		(void)members_consider(sandbox, (pid_t)strtol(line, NULL, 10), NULL);
}

void cgroup_tasks_search(struct sandbox *sandbox)
{
	/* First, so that a pid that has been given out again is not taken for a known one. */
	members_collect_dead(sandbox);
	consider_listed(sandbox, CGROUP_MAIN "/cgroup.procs");
	consider_listed(sandbox, CGROUP_RESERVE "/cgroup.procs");
	/* A search takes time, in which some may have made way for others. */
	members_collect_dead(sandbox);
}

void cgroup_tasks_sweep(struct sandbox *sandbox)
{
	cgroup_tasks_search(sandbox);
	sandbox->members.peak = MAX(sandbox->members.peak, sandbox->members.count);
}

/* Nothing has counted a host's fork, and the kernel never refuses a move. */
bool cgroup_tasks_have_room(struct sandbox *sandbox, const struct login *login, bool forked)
{
	cgroup_tasks_search(sandbox);
	return sandbox->members.count + !forked <= forks_cap(sandbox, login);
}

/* The kernel does not say whose fork it refused, so guess the parent of the newest member. */
static pid_t last_to_fork(const struct sandbox *sandbox)
{
	const struct member *member, *newest = NULL;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (!newest && !member->login->rescue)
			newest = member;
	if (!newest)
		return 0;
	return member_find(sandbox, newest->stat.parent) ? newest->stat.parent : newest->pid;
}

/* Kernels differ in which cgroup counts a refusal. */
static int64_t count_refusals(void)
{
	int work = cgroup.files.fds[CGROUP_WORK];

	return cgroup_refusals(work, ".") + cgroup_refusals(work, CGROUP_MAIN) +
	       cgroup_refusals(work, CGROUP_RESERVE) + cgroup.refusals_in_runs;
}

static void tell_of_refusals(struct sandbox *sandbox)
{
	struct limit_hit hit = { .setting = SET_MAX_PROCESSES, .action = LIMIT_REFUSED };
	int64_t living = (int64_t)sandbox->members.count, cap = sandbox->budget.processes;
	int64_t refusals = count_refusals(), before = cgroup.refusals;
	int64_t in_pool = cgroup_number(CGROUP_POOL, "pids.current", NULL);

	cgroup.refusals = refusals;
	forks_note_refusals(sandbox, MAX(refusals - before, 0));
	hit.pid = last_to_fork(sandbox);
	if (in_pool == 0 && cgroup_events_of_tasks(sandbox, refusals > before, hit.pid))
		return;
	if (in_pool > 0 && in_pool >= (hit.cap = cgroup_number(CGROUP_POOL, "pids.max", NULL))) {
		hit.setting = SET_MAX_TASKS;
		hit.scope = SCOPE_POOL;
		hit.pool = cgroup.files.pool;
		hit.use = in_pool;
	} else if (!sandbox->terms.of[SET_ENFORCE] && !limit_covers(cap, living)) {
		hit.use = living;
	} else if (refusals > before && cap != SETTING_OFF && !sandbox->notices.tasks_full) {
		sandbox->forks.refused = clock_now();
		hit.use = MAX(cap, living);
	} else {
		return;
	}
	notice_limit(sandbox, &hit);
}

/* A fork can take the room of a thread that has just ended, or is about to start. */
static void end_excess(struct sandbox *sandbox)
{
	struct task_counts census = count_tasks(sandbox);
	int64_t allowed = limit_or_most(sandbox, sandbox->budget.processes) + census.spare;
	struct member *member;
	int64_t living = 0;

	LIST_FOREACH(member, &sandbox->members.all, link)
		living += !member->dying;
	/* The kernel enforced the previous limit until now, so what fitted that is no excess. */
	cgroup.ceiling = decide_ceiling(cgroup.ceiling, MAX(allowed, cgroup.allowed), living);
	cgroup.allowed = allowed;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		if (living <= cgroup.ceiling)
			break;
		if (member->dying || member->leader ||
		    (member->login->rescue && census.reserve <= census.spare))
			continue;
		notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_PROCESSES,
							   .action = LIMIT_KILLED,
							   .use = living--,
							   .pid = member->pid });
		member_kill(member);
	}
}

static bool is_outrunning(const struct member *member, int64_t now)
{
	return member->login->ending && now - member->login->kill_at >= OUTRUN_TIME &&
	       !member->dying;
}

/* With pids.max at 0 nobody forks between the sweep and the signals, so none escapes. */
static void end_outrunners(struct sandbox *sandbox)
{
	int64_t now = clock_now();
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (is_outrunning(member, now))
			break;
	if (!member ||
	    cgroup_put_limit(member->login->rescue ? CGROUP_PIDS_MAX : CGROUP_MAIN_PIDS_MAX, 0) < 0)
		return;
	cgroup_tasks_sweep(sandbox);
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (is_outrunning(member, now))
			member_kill(member);
	apply_or_log(sandbox);
	cgroup.refusals = count_refusals();
}

void cgroup_tasks_enforce(struct sandbox *sandbox)
{
	struct members *members = &sandbox->members;
	struct member *member;

	/* In this order: a call that is over by now has left a thread that is counted below. */
	pending_clones_expire(&cgroup.clones);
	LIST_FOREACH(member, &members->all, link) {
		if (member->threads == 0 && member->stat.threads <= 1)
			continue;
		cgroup.had_threads = true;
		book_threads(member, 0);
	}
	if (!cgroup.had_threads)
		members->peak =
			MAX(members->peak, (size_t)cgroup_number(CGROUP_WORK, "pids.peak", NULL));
	end_excess(sandbox);
	apply_or_log(sandbox);
	if (sandbox->nested.count > 0)
		cgroup_runs_follow(sandbox, count_refusals() > cgroup.refusals);
	tell_of_refusals(sandbox);
	end_outrunners(sandbox);
}
