/*
 * CPU time. The balance earns the sandbox's share of every moment, up to cpu_burst and a little
 * more, and pays for what is used.
 */
#include "supervisor/budget/meter.h"

#include "supervisor/budget/backend.h"
#include "supervisor/budget/disk_io.h"
#include "supervisor/budget/nested.h"
#include "supervisor/budget/tracer.h"

#define LONGEST_UNSEEN_TAIL (20 * MSEC)

static int64_t read_clock(const struct member *member)
{
	return member->clock ? clock_read(member->clock) : -1;
}

bool cpu_has_run(const struct member *member)
{
	return member->ran > 0 || read_clock(member) > member->cpu;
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
	sandbox->backend->charge(sandbox, member->login, member->ran + children - paid, 0);
	nested_charge(member, member->ran, children);
}

void cpu_part(struct sandbox *sandbox, struct member *member)
{
	const struct member *parent = member_find(sandbox, member->stat.parent);
	bool reaped = !(parent && (parent->stat.ignored_signals & SIGNAL_BIT(SIGCHLD)));
	bool reaped_inside = member->has_parent && reaped;
	struct nested_run *run;

	/* With its clock gone and no parent to show the rest, assume that it ran to the end. */
	if (!reaped_inside && read_clock(member) < 0 && member->stat.state == 'R')
		sandbox->backend->charge(sandbox, member->login,
					 MIN(clock_now() - member->sampled, LONGEST_UNSEEN_TAIL),
					 0);
	cpu_sample(sandbox, member);
	disk_io_part(sandbox, member, reaped_inside);
	tracer_forget(sandbox, member->pid);
	if (reaped_inside)
		sandbox->cpu.prepaid += member->cpu + member->children_cpu;
	/* A run's orphans are waited for by its front. */
	if (reaped)
		FOREACH_RUN_OF(run, member)
			run->prepaid += member->cpu + member->children_cpu;
}

struct cpu_terms cpu_terms_of(const struct sandbox *sandbox)
{
	return (struct cpu_terms){ sandbox->budget.cpu, MAX(sandbox->terms.of[SET_CPU_BURST], 0) };
}

void cpu_settle(struct sandbox *sandbox, int64_t used)
{
	struct cpu_terms terms = cpu_terms_of(sandbox);
	struct cpu *cpu = &sandbox->cpu;
	int64_t now = clock_now();

	used = cpu->has_balance ? used : 0;
	cpu->has_balance = terms.percent != SETTING_OFF;
	/* The balance waits for max_cpu to come back. */
	if (!cpu->has_balance)
		return;
	/* The rate may have changed at any time since, so it is the lower one that counts. */
	cpu->balance =
		cpu->percent ? decide_balance((struct cpu_terms){ MIN(cpu->percent, terms.percent),
								  terms.burst },
					      cpu->balance, now - cpu->settled, used)
			     : decide_full_balance(terms);
	cpu->percent = terms.percent;
	cpu->settled = now;
	balance_follow(sandbox, used);
}

void cpu_set_paused(struct sandbox *sandbox, bool paused)
{
	if (sandbox->paused == paused)
		return;
	sandbox->paused = paused;
	sandbox->deadlines.active_at = clock_now();
	sandbox->meter.due = sandbox->deadlines.due = 0;
	sandbox->backend->pause(sandbox, paused);
}
