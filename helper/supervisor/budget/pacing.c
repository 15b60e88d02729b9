/* When the meter has to look next. */
#include "supervisor/budget/pacing.h"

#include "supervisor/budget/cgroup.h"
#include "supervisor/state/lookup.h"

#define SHORTEST_GAP (2 * MSEC)
#define LONGEST_GAP (100 * MSEC)
/* Most commands are over by then, and so are never looked at. */
#define LONGEST_LEEWAY (32 * MSEC)
#define LONGEST_TICK (10 * MSEC)
#define GAP_IN_DEBT (10 * MSEC)
/* How fast one core can fill memory, with huge pages. */
#define BYTES_PER_MSEC (6 * MIB)

int64_t memory_at_most(const struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;

	return MIN(memory->resident + memory->shared_memory, memory->measured + memory->grown) +
	       memory->host_shared_grown;
}

static int64_t memory_safe_gap(const struct sandbox *sandbox, int64_t cores)
{
	int64_t cap = sandbox->budget.memory;

	if (cap == SETTING_OFF || !sandbox->terms.of[SET_ENFORCE])
		return NEVER;
	/* Half of the overshoot that the manual allows; the rest is for the time that acting takes.
	 */
	return MIN((MAX(cap - memory_at_most(sandbox), 0) + cap / 20 + 16 * MIB) /
			   (BYTES_PER_MSEC * cores),
		   1000) *
	       MSEC;
}

static int64_t cpu_safe_gap(const struct sandbox *sandbox, int64_t cores)
{
	const struct cpu *cpu = &sandbox->cpu;
	int64_t excess;

	if (sandbox->budget.cpu == SETTING_OFF || !sandbox->terms.of[SET_ENFORCE] ||
	    cgroup_throttles(sandbox))
		return NEVER;
	if (cpu->in_debt)
		return GAP_IN_DEBT;
	excess = cores * 100 - sandbox->budget.cpu;
	return excess <= 0 ? NEVER : cpu->balance / excess * 100;
}

int64_t pacing_gap(const struct sandbox *sandbox, int threads)
{
	int cores = sandbox->meter.cores;
	int64_t gap = MIN(memory_safe_gap(sandbox, MIN(threads + 1, cores)),
			  cpu_safe_gap(sandbox, MIN(MAX(threads, 1), cores)));

	return MAX(SHORTEST_GAP, MIN(gap, LONGEST_GAP));
}

int64_t pacing_leeway(const struct sandbox *sandbox)
{
	return MIN(pacing_gap(sandbox, sandbox->meter.cores), LONGEST_LEEWAY);
}

void pacing_wake(struct sandbox *sandbox)
{
	if (sandbox->meter.due == NEVER)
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
