/* max_cpu without a cgroup: during a debt, running threads are held and forks wait. */
#include "supervisor/budget/metered/metered.h"

#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/output/notice.h"

/* Beyond this debt, members are held even if they are asleep whenever the meter looks. */
#define DEEP_DEBT (500 * MSEC)

/* CPU time that a process may use while the throttle is trying to hold it. */
#define RUNAWAY (3 * SECOND)

static void settle(struct sandbox *sandbox)
{
	struct cpu *cpu = &sandbox->cpu;
	int64_t now = clock_now(), own_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	int64_t elapsed = MIN(now - cpu->settled, 60 * SECOND);
	/* A flood of trapped calls must not buy CPU time at the supervisor's expense. */
	int64_t overhead =
		MAX(own_time - metered.own_time - (metered.cpu_owed + elapsed / 4) / 10, 0);

	cpu_settle(sandbox, metered.cpu_owed + overhead);
	metered.cpu_owed = 0;
	metered.own_time = own_time;
}

static void hold_members(struct sandbox *sandbox, bool tried_before)
{
	bool deep = sandbox->paused ||
		    sandbox->cpu.balance < -decide_share(cpu_terms_of(sandbox), DEEP_DEBT);
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		if (member->dying || (member->ran == 0 && member->stat.state != 'R'))
			continue;
		member->ran_in_debt += tried_before ? member->ran : 0;
		if (sandbox->paused ||
		    member->ran_in_debt < RUNAWAY * MAX(member->stat.threads / 16, 1)) {
			tracer_hold(sandbox, member, deep);
			continue;
		}
		notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_CPU,
							   .action = LIMIT_KILLED,
							   .pid = member->pid });
		member_kill(member);
	}
}

static void release_members(struct sandbox *sandbox)
{
	struct member *member;

	tracer_release(sandbox);
	LIST_FOREACH(member, &sandbox->members.all, link) {
		member->ran_in_debt = 0;
		/* It has not run since, which matters to cpu_part(). */
		if (member->stat.state == 'R')
			member->sampled = clock_now();
	}
	sandbox->meter.members_changed = true;
	sandbox->meter.busy_threads = sandbox->meter.cores;
	sandbox->forks.due = 0;
}

void metered_cpu_enforce(struct sandbox *sandbox)
{
	struct cpu *cpu = &sandbox->cpu;
	bool was_in_debt = cpu->throttled;

	settle(sandbox);
	cpu->throttled = sandbox->budget.cpu != SETTING_OFF &&
			 decide_in_debt(cpu_terms_of(sandbox), cpu->balance, was_in_debt);
	if (cpu->throttled && !was_in_debt)
		notice_throttle(sandbox);
	if (cpu->throttled && !sandbox->terms.of[SET_ENFORCE]) {
		cpu->throttled = false;
		cpu->balance = 0;
	}
	if (cpu->throttled || sandbox->paused)
		hold_members(sandbox, was_in_debt);
	else if (was_in_debt)
		release_members(sandbox);
}

void metered_cpu_pause(struct sandbox *sandbox, bool paused)
{
	struct member *member;

	if (!paused) {
		release_members(sandbox);
		return;
	}
	LIST_FOREACH(member, &sandbox->members.all, link)
		tracer_hold(sandbox, member, true);
}
