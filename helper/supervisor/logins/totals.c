/* One login's own totals. They are checked after each poll, and need no timer of their own. */
#include "supervisor/logins/logins.h"

#include <inttypes.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/follow.h"
#include "supervisor/budget/memory.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/run_report.h"

void totals_kill(struct sandbox *sandbox, struct login *login, const char *reason, const char *why)
{
	if (!login->ending) {
		if (why)
			notice_users(sandbox, login, "ending this run: %s", why);
		notice_log(sandbox, LOG_NOTICE, "end", "login=%" PRIu32 " reason=%s processes=%zu",
			   login->id, reason, login->members);
		run_report_ending(login, reason);
	}
	run_report_kill_now(sandbox, login);
}

void totals_enter(struct sandbox *sandbox, struct login *login, pid_t pid)
{
	if (!sandbox_is_run(sandbox) || login->entered)
		return;
	login->began = clock_now();
	login->watch.command = pid;
	/* In a PID namespace, a sibling has taken over from the child that we started with. */
	if (sandbox->command && login->id == sandbox->command_login)
		sandbox->command = pid;
	login->watch.totals.peak_processes = 1;
	if (login->watch.tallied)
		follow_begin(&login->watch, pid);
	sandbox->deadlines.due = 0;
}

static int64_t memory_of(const struct sandbox *sandbox, const struct login *login)
{
	const struct member *member;
	int64_t sum = 0;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login == login)
			sum += member->memory + member->shared_memory;
	return sum;
}

static void note_peaks(struct sandbox *sandbox, struct login *login)
{
	struct run_totals *totals = &login->watch.totals;
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login == login)
			follow_judge_mark(sandbox, member);
	totals->peak_processes = MAX(totals->peak_processes, (int64_t)login->members);
	if (memory_of(sandbox, login) <= totals->peak_memory + totals->peak_memory / PEAK_STEP)
		return;
	/* The estimate counts a shared page once for each process. */
	if (login->members > 1)
		memory_refresh(sandbox);
	if (login->members == 1 || sandbox->memory.measured_at >= sandbox->meter.polled)
		totals->peak_memory = MAX(totals->peak_memory, memory_of(sandbox, login));
}

/* Returns the least CPU time that a process has left. */
static int64_t limit_processes(struct sandbox *sandbox, struct login *login)
{
	int64_t limit = login->watch.process_cpu_limit, left = limit;
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		if (member->login != login || member->dying)
			continue;
		if (member->cpu < limit) {
			left = MIN(left, limit - member->cpu);
			continue;
		}
		notice_cpu_time_kill(sandbox, member, limit);
		member_kill(member);
	}
	return left;
}

/* Returns the CPU time that the login has left. */
static int64_t limit_total(struct sandbox *sandbox, struct login *login)
{
	const char *name = setting_name(SET_MAX_TOTAL_CPU_TIME);
	int64_t limit = login->watch.total_cpu_limit, left = limit - run_report_cpu(sandbox, login);
	char why[96];

	if (left > 0)
		return left;
	login->watch.total_cpu_limit = 0;
	text_format(why, sizeof(why), "it has used its %s of CPU time (%s)",
		    text_nanoseconds(limit).text, name);
	if (!sandbox->terms.of[SET_ENFORCE]) {
		notice_would_stop(sandbox, login, name);
	} else if (sandbox_is_run(sandbox)) {
		totals_kill(sandbox, login, name, why);
	} else {
		/* An editor gets stop_grace in which to save its work. */
		ending_begin(sandbox, login, name, why);
	}
	return NEVER;
}

static void check_login(struct sandbox *sandbox, struct login *login)
{
	struct watch *watch = &login->watch;
	int64_t left = NEVER, gap;

	watch->looked = sandbox->meter.polled;
	if (watch->tallied)
		note_peaks(sandbox, login);
	for (size_t i = 0; i < watch->event_count; i++)
		if (watch->events[i].limit == SET_COUNT)
			follow_free_doomed(&watch->events[i].call);
	if (watch->process_cpu_limit)
		left = limit_processes(sandbox, login);
	if (watch->total_cpu_limit) {
		int64_t in_total = limit_total(sandbox, login);

		left = MIN(left, in_total);
	}
	gap = MAX(left / sandbox->meter.cores, SHORTEST_GAP);
	watch->next_look = clock_now() + MIN(gap, watch->tallied ? TOTALS_GAP : 3600 * SECOND);
}

void totals_check(struct sandbox *sandbox)
{
	struct member *member;
	struct login *login;

	if (sandbox->nested.count > 0)
		LIST_FOREACH(member, &sandbox->members.all, link)
			if (member->run && member->mark)
				follow_judge_mark(sandbox, member);
	LIST_FOREACH(login, &sandbox->logins, link) {
		if (!watch_is_on(&login->watch) || login->watch.finished)
			continue;
		if (login->watch.looked != sandbox->meter.polled)
			check_login(sandbox, login);
		if (sandbox->meter.due != NEVER || login->watch.event_count > 0)
			due_by(&sandbox->meter.due, login->watch.next_look);
	}
}
