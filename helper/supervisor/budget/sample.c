/* Reading one member's figures. */
#include "supervisor/budget/meter.h"

#include "supervisor/budget/backend.h"
#include "supervisor/budget/cpu.h"
#include "supervisor/budget/memory.h"
#include "supervisor/state/sandbox.h"

void sample_member(struct sandbox *sandbox, struct member *member, int64_t now)
{
	bool blocks = sandbox->backend->would_block(sandbox, member, FILES_STAT);
	int64_t faults = member->stat.faults;

	if (!(blocks ? proc_glance : proc_stat)(member->pid, &member->stat))
		return;
	member->sampled = now;
	member->has_parent = member_find(sandbox, member->stat.parent) != NULL;
	memory_sample(sandbox, member, member->stat.faults - faults);
}

void sample_io(struct sandbox *sandbox, struct member *member)
{
	if (!sandbox->backend->would_block(sandbox, member, FILES_STAT))
		(void)proc_io(member->pid, true, &member->bytes_read, &member->bytes_written);
}

void sample_arrival(struct sandbox *sandbox, struct member *member)
{
	if (clock_getcpuclockid(member->pid, &member->clock) != 0)
		member->clock = 0;
	member->arrived = clock_now();
	member->stat.before_exec = true;
	sample_member(sandbox, member, member->arrived);
	member->busy = true;
	member->login->orphans += member->login->ending && !member->has_parent;
	cpu_sample(sandbox, member);
	cpu_time_watch(member);
	sandbox->meter.stirred = true;
	sandbox->meter.busy_threads++;
	pacing_wake(sandbox);
	due_by(&sandbox->meter.due,
	       clock_now() + sandbox->backend->gap(sandbox, sandbox->meter.busy_threads));
}

void sample_departure(struct sandbox *sandbox, struct member *member)
{
	cpu_time_part(sandbox, member);
	sandbox->backend->departed(sandbox, member);
	cpu_part(sandbox, member);
	memory_part(sandbox, member);
	if (member->has_doorbell)
		(void)timer_delete(member->doorbell);
	sandbox->meter.stirred = true;
	pacing_wake(sandbox);
}
