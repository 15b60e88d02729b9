/*
 * max_cpu. The balance earns the sandbox's share of every moment, up to a short burst, and pays
 * for the CPU time used. While it is in debt, running threads are held and forks wait.
 */
#include "supervisor/budget/cpu.h"

#include "supervisor/budget/cgroup.h"
#include "supervisor/budget/decide.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/state/lookup.h"
#include "supervisor/state/notice.h"

/* Beyond this debt, members are held even if they are asleep whenever the meter looks. */
#define DEEP_DEBT (500 * MSEC)

#define LONGEST_UNSEEN_TAIL (20 * MSEC)
/* CPU time that a process may use while the throttle is trying to hold it. */
#define RUNAWAY (3 * SECOND)

static int64_t read_clock(const struct member *member)
{
	return member->clock ? clock_read(member->clock) : -1;
}

bool cpu_has_run(const struct member *member)
{
	return member->ran > 0 || read_clock(member) > member->cpu;
}

static void charge(struct cpu *cpu, const struct member *member, int64_t time)
{
	member->login->watch.cpu += time;
	cpu->total += time;
	cpu->owed += time;
}

void cpu_sample(struct sandbox *sandbox, struct member *member)
{
	struct cpu *cpu = &sandbox->cpu;
	int64_t children = MAX(member->stat.children_cpu - member->children_cpu, 0);
	int64_t paid = MIN(children, cpu->prepaid);

	member->ran = MAX(read_clock(member) - member->cpu, 0);
	member->cpu += member->ran;
	/* This is how processes too short for the meter to meet are paid for. */
	member->children_cpu += children;
	cpu->prepaid -= paid;
	charge(cpu, member, member->ran + children - paid);
}

void cpu_part(struct sandbox *sandbox, struct member *member)
{
	const struct member *parent = member_find(sandbox, member->stat.parent);
	bool reaped_inside = member->has_parent &&
			     !(parent && (parent->stat.ignored_signals & SIGNAL_BIT(SIGCHLD)));

	/* With its clock gone and no parent to show the rest, assume that it ran to the end. */
	if (!reaped_inside && read_clock(member) < 0 && member->stat.state == 'R')
		charge(&sandbox->cpu, member,
		       MIN(clock_now() - member->sampled, LONGEST_UNSEEN_TAIL));
	cpu_sample(sandbox, member);
	tracer_forget(sandbox, member->pid);
	if (reaped_inside)
		sandbox->cpu.prepaid += member->cpu + member->children_cpu;
}

static struct cpu_terms terms_of(const struct sandbox *sandbox)
{
	return (struct cpu_terms){ sandbox->budget.cpu, 0 };
}

static void settle(struct sandbox *sandbox)
{
	struct cpu *cpu = &sandbox->cpu;
	int64_t now = clock_now(), own_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	int64_t elapsed = MIN(now - cpu->settled, 60 * SECOND);
	/* A flood of trapped calls must not buy CPU time at the supervisor's expense. */
	int64_t overhead = MAX(own_time - cpu->own_time - (cpu->owed + elapsed / 4) / 10, 0);

	if (sandbox->budget.cpu == SETTING_OFF)
		cpu->balance = 0;
	else
		cpu->balance = decide_balance(terms_of(sandbox), cpu->balance, elapsed,
					      cpu->owed + overhead);
	cpu->owed = 0;
	cpu->own_time = own_time;
	cpu->settled = now;
}

static void hold_members(struct sandbox *sandbox, bool tried_before)
{
	bool deep = sandbox->paused ||
		    sandbox->cpu.balance < -decide_share(terms_of(sandbox), DEEP_DEBT);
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
		member->dying = true;
		member_signal(member, SIGKILL);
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
	sandbox->meter.stirred = true;
	sandbox->meter.busy_threads = sandbox->meter.cores;
	sandbox->forks.due = 0;
}

void cpu_enforce(struct sandbox *sandbox)
{
	struct cpu *cpu = &sandbox->cpu;
	bool was_in_debt = cpu->in_debt;

	cgroup_observe(sandbox);
	if (cgroup_throttles(sandbox)) {
		cpu->owed = 0;
		return;
	}
	settle(sandbox);
	cpu->in_debt = sandbox->budget.cpu != SETTING_OFF &&
		       decide_in_debt(terms_of(sandbox), cpu->balance, was_in_debt);
	if (cpu->in_debt && !was_in_debt)
		notice_throttle(sandbox);
	if (cpu->in_debt && !sandbox->terms.of[SET_ENFORCE]) {
		cpu->in_debt = false;
		cpu->balance = 0;
	}
	if (cpu->in_debt || sandbox->paused)
		hold_members(sandbox, was_in_debt);
	else if (was_in_debt)
		release_members(sandbox);
}

void cpu_set_paused(struct sandbox *sandbox, bool paused)
{
	struct member *member;

	if (sandbox->paused == paused)
		return;
	sandbox->paused = paused;
	sandbox->deadlines.active_at = clock_now();
	sandbox->meter.due = sandbox->deadlines.due = 0;
	if (!paused)
		release_members(sandbox);
	if (cgroup_freeze(sandbox, paused) || !paused)
		return;
	LIST_FOREACH(member, &sandbox->members.all, link)
		tracer_hold(sandbox, member, true);
}
