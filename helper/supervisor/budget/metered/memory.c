/*
 * max_memory without a cgroup. Nothing is counted here: every figure is the kernel's. The cheap
 * ones count a shared page once for each process, so they serve as an upper bound, and the exact
 * ones are read when that bound passes the cap. Nothing is killed or refused except on exact
 * figures.
 */
#include "supervisor/budget/metered/metered.h"

#include <sys/sysinfo.h>

#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/tracer.h"

#define BACKGROUND_GAP (250 * MSEC)
#define BACKGROUND_STEP MIB
#define BUSY_RATIO 25
/* Just under the cap, this much must have moved before the page tables are walked again. */
#define REMEASURE_STEP (2 * MIB)

int64_t memory_at_most(const struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;

	return MIN(memory->resident + memory->shared_memory, metered.measured + memory->grown) +
	       memory->grown_unmapped;
}

/*
 * Whatever the sandbox keeps outside its page tables shows in this figure of the whole host. It
 * says when to look, and is never charged to anyone.
 */
static void watch_host_shared(struct memory *memory)
{
	struct sysinfo host;
	int64_t shared, grown;

	if (sysinfo(&host) < 0)
		return;
	shared = (int64_t)host.sharedram * host.mem_unit;
	/* Only rises are added: what others free must not hide what this sandbox takes. */
	grown = memory->measured_at ? MAX(shared - metered.host_shared, 0) : 0;
	metered.host_shared = shared;
	memory->grown_unmapped += grown;
	memory->changed |= grown > 0;
}

/* These show in no other figure. Returns whether their sum has changed. */
static bool count_semaphores_and_messages(struct sandbox *sandbox)
{
	struct memory *memory = &sandbox->memory;
	int64_t start, change;

	if (!metered.ipc_stale)
		return false;
	start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	change = ipc_semaphores_and_messages(sandbox) - metered.semaphores_and_messages;
	metered.ipc_read_cost = clock_read(CLOCK_PROCESS_CPUTIME_ID) - start;
	metered.ipc_read_at = clock_now();
	metered.ipc_read_cpu = sandbox->cpu.total;
	metered.ipc_stale = false;
	metered.semaphores_and_messages += change;
	memory->grown_unmapped += MAX(change, 0);
	memory->changed |= change != 0;
	return change != 0;
}

/* Their tables can be long. Filling them takes CPU time, so a busy sandbox is counted sooner. */
static void watch_semaphores_and_messages(struct sandbox *sandbox)
{
	int64_t ran = sandbox->cpu.total - metered.ipc_read_cpu;

	metered.ipc_stale |= ran != 0 || sandbox->meter.members_changed;
	if (ran >= BUSY_RATIO * metered.ipc_read_cost ||
	    clock_now() - metered.ipc_read_at >= BACKGROUND_RATIO * metered.ipc_read_cost)
		(void)count_semaphores_and_messages(sandbox);
}

/* A search is never cut short. During a long one the members are held, so that they cannot grow. */
static void hold_all(struct sandbox *sandbox)
{
	struct member *member;

	if (sandbox->budget.memory != SETTING_OFF && sandbox->terms.of[SET_ENFORCE])
		LIST_FOREACH(member, &sandbox->members.all, link)
			tracer_hold(sandbox, member, false);
}

static void find_shared(struct sandbox *sandbox, struct shared_memory *found)
{
	found->segments = ipc_segments(sandbox, 0);
	found->in_shm = ipc_files(sandbox);
	found->semaphores_and_messages = metered.semaphores_and_messages;
	found->on_long_search = hold_all;
	if (found->in_shm > 0 && ARRAY_GROW(found->devices, found->device_count))
		found->devices[found->device_count++] = ipc_files_device(sandbox);
	shared_memory_find(sandbox, found);
	if (found->effort >= LONG_SEARCH && !sandbox->cpu.throttled && !sandbox->paused)
		tracer_release(sandbox);
}

void metered_memory_measure(struct sandbox *sandbox)
{
	struct memory *memory = &sandbox->memory;

	watch_host_shared(memory);
	watch_semaphores_and_messages(sandbox);
	memory_weigh(sandbox, find_shared);
	metered.measured = memory->used;
	memory->peak = MAX(memory->peak, memory->used);
	metered.measured_cpu = sandbox->cpu.total;
	/* Whoever asked for the figure, it is the next poll that acts on it. */
	if (!limit_covers(sandbox->budget.memory, memory->used))
		pacing_wake(sandbox);
}

/* Nothing is killed or refused for objects that have been removed since they were counted. */
static void confirm_excess(struct sandbox *sandbox, int64_t allowed)
{
	if (sandbox->memory.used > allowed && sandbox->terms.of[SET_ENFORCE] &&
	    count_semaphores_and_messages(sandbox))
		metered_memory_measure(sandbox);
}

bool metered_memory_fits(struct sandbox *sandbox, int64_t bytes)
{
	const struct memory *memory = &sandbox->memory;
	int64_t cap = sandbox->budget.memory;

	/* Below the cap this is all the work there is. */
	if (memory_at_most(sandbox) + memory->claimed + bytes <= cap)
		return true;
	meter_poll(sandbox);
	if (memory_at_most(sandbox) + memory->claimed + bytes <= cap)
		return true;
	memory_sample_claimants(sandbox);
	if (memory->changed)
		metered_memory_measure(sandbox);
	confirm_excess(sandbox, cap - memory->claimed - bytes);
	return memory->used + memory->claimed + bytes <= cap;
}

/* A small command leaves the estimate as good as it was, and costs less than a walk would. */
static bool may_have_drifted(const struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;

	return memory->changed && (memory->shared_memory > 0 || memory->lazy ||
				   memory_at_most(sandbox) - metered.measured >= BACKGROUND_STEP ||
				   llabs(memory->used - metered.measured) >= BACKGROUND_STEP ||
				   sandbox->cpu.total - metered.measured_cpu >=
					   BACKGROUND_RATIO * memory->measure_cost);
}

bool metered_memory_rest(struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;
	int64_t last_walk = memory->measured_at;
	bool drifted = may_have_drifted(sandbox);

	if (drifted)
		memory_refresh(sandbox);
	memory_show(sandbox);
	/* Pages freed with MADV_FREE may have been reused since the walk, between two ticks. */
	if (memory->lazy && clock_now() - memory->measured_at < BACKGROUND_GAP)
		return false;
	if (metered.ipc_stale && sandbox->budget.memory != SETTING_OFF)
		return false;
	return !drifted || memory->measured_at != last_walk;
}

static bool must_measure(const struct sandbox *sandbox, int64_t allowed)
{
	const struct memory *memory = &sandbox->memory;

	if (memory_at_most(sandbox) <= allowed)
		return false;
	if (metered.measured > allowed)
		return sandbox->terms.of[SET_ENFORCE];
	return memory->grown + memory->grown_unmapped >= (memory->last_chance ? 1 : REMEASURE_STEP);
}

static void end_culprit(struct sandbox *sandbox)
{
	struct memory_facts facts = memory_facts(sandbox);
	struct member *writer = NULL;
	int64_t use = facts.use;

	if (decide_blame(&facts) == BLAME_WRITER && sandbox->terms.of[SET_ENFORCE])
		writer = memory_victim(sandbox, BLAME_WRITER);
	if (writer) {
		use -= writer->memory;
		memory_kill(sandbox, writer, facts.use, BLAME_WRITER);
	}
	memory_allow_unfreeable(sandbox, writer ? use - facts.allowed + ROOM_TO_TIDY : 0);
	memory_kill_until_it_fits(sandbox, use, facts.allowed + memory_facts(sandbox).unfreeable);
}

void metered_memory_enforce(struct sandbox *sandbox)
{
	struct memory *memory = &sandbox->memory;
	bool capped = sandbox->budget.memory != SETTING_OFF;
	int64_t age = clock_now() - memory->measured_at;
	const struct member *top = memory_victim(sandbox, BLAME_LARGEST);

	metered_oom_watch(sandbox);
	watch_host_shared(memory);
	if (capped)
		watch_semaphores_and_messages(sandbox);
	/* Writing to a page freed with MADV_FREE makes no fault, and changes no cheap figure. */
	memory->changed |= memory->lazy && sandbox->cpu.total > metered.measured_cpu;
	if (top)
		memory->peak = MAX(memory->peak, top->memory);
	if ((capped && must_measure(sandbox, memory_allowance(sandbox))) ||
	    (may_have_drifted(sandbox) &&
	     age >= MAX(BACKGROUND_GAP, BACKGROUND_RATIO * memory->measure_cost))) {
		metered_memory_measure(sandbox);
		if (capped) {
			confirm_excess(sandbox, memory_allowance(sandbox) + memory->unfreeable);
			end_culprit(sandbox);
		}
		memory_note_use(sandbox);
	}
	memory_show(sandbox);
}
