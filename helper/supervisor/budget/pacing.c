/* When the meter has to look next. */
#include "supervisor/budget/pacing.h"

#include "supervisor/budget/cgroup.h"
#include "supervisor/budget/decide.h"
#include "supervisor/state/lookup.h"

/* Most commands are over by then, and so are never looked at. */
#define LONGEST_LEEWAY (32 * MSEC)
#define LONGEST_TICK (10 * MSEC)

int64_t memory_at_most(const struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;

	return MIN(memory->resident + memory->shared_memory, memory->measured + memory->grown) +
	       memory->host_shared_grown;
}

int64_t pacing_gap(const struct sandbox *sandbox, int threads)
{
	bool upholds = sandbox->terms.of[SET_ENFORCE] && !cgroup_in_force(sandbox);
	struct budget budget = upholds ? sandbox->budget : BUDGET_UNLIMITED;
	struct pacing_facts facts = { .cores = sandbox->meter.cores,
				      .memory_cap = budget.memory,
				      .memory_used = memory_at_most(sandbox),
				      .cpu_cap = budget.cpu,
				      .balance = sandbox->cpu.balance,
				      .in_debt = sandbox->cpu.in_debt };

	return decide_gap(&facts, threads);
}

int64_t pacing_leeway(const struct sandbox *sandbox)
{
	return MIN(pacing_gap(sandbox, sandbox->meter.cores), LONGEST_LEEWAY);
}

void pacing_wake(struct sandbox *sandbox)
{
	if (sandbox->meter.due > clock_now() + LONGEST_GAP)
		sandbox->meter.due = clock_now() + pacing_leeway(sandbox);
}

void pacing_doorbell(struct sandbox *sandbox, pid_t pid)
{
	struct member *member = member_find(sandbox, pid);

	if (member)
		member->doorbell_armed = false;
	due_by(&sandbox->meter.due, MAX(sandbox->meter.polled + SHORTEST_GAP,
					clock_now() - LONGEST_TICK + pacing_leeway(sandbox)));
}
