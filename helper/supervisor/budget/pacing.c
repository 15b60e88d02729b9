/* When the meter has to look next. */
#include "supervisor/budget/meter.h"

#include "supervisor/budget/backend.h"
#include "supervisor/budget/decide_limits.h"

/* Most commands are over by then, and so are never looked at. */
#define LONGEST_LEEWAY (32 * MSEC)
#define LONGEST_TICK (10 * MSEC)

int64_t pacing_gap(const struct sandbox *sandbox, int threads)
{
	return MIN(sandbox->backend->gap(sandbox, threads), sandbox->nested.gap);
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
