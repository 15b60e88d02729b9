/*
 * max_memory. There is no ledger: every figure is the kernel's. The cheap ones count a shared page
 * once for each process, so they serve as an upper bound, and the exact ones are read when that
 * bound passes the cap. Nothing is killed or refused except on exact figures.
 */
#include "supervisor/budget/memory.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "lib/base/syscalls.h"
#include "supervisor/budget/claims.h"
#include "supervisor/budget/decide.h"
#include "supervisor/budget/pacing.h"
#include "supervisor/budget/shared_memory.h"
#include "supervisor/state/lookup.h"
#include "supervisor/state/notice.h"
#include "supervisor/state/view_files.h"

/* Exact figures that nothing depends on take at most this part of the time. */
#define LEISURE_RATIO 100
#define LEISURE_GAP (250 * MSEC)
#define LEISURE_STEP MIB
/* Just under the cap, this much must have moved before the page tables are walked again. */
#define REMEASURE_STEP (2 * MIB)
/* More would keep the supervisor from the meter for too long. */
#define QUICK_TO_RELEASE (64 * MIB)
#define VIEW_STEP (256 * KIB)
#define VIEW_GAP (250 * MSEC)

/* When the first thread has exited, only the others show the process's memory. */
static bool read_status(struct member *member, struct proc_status *status)
{
	AUTO_CLOSEDIR DIR *threads = NULL;
	pid_t tid = member->living_tid;

	do {
		if (proc_status(tid, status) && status->process == member->pid &&
		    status->address_space >= 0) {
			member->living_tid = tid;
			return true;
		}
		if (!threads)
			threads = opendir(proc_path(member->pid, "task").text);
	} while ((tid = proc_next_number(threads)) >= 0);
	return false;
}

static void set_memory(struct memory *memory, struct member *member, int64_t bytes)
{
	memory->used += bytes - member->memory;
	member->memory = bytes;
}

void memory_sample(struct sandbox *sandbox, struct member *member, int64_t faults)
{
	struct memory *memory = &sandbox->memory;
	struct proc_status status;
	int64_t change;

	if (member->dying || !read_status(member, &status))
		status = (struct proc_status){ 0 };
	change = status.resident - member->status.resident;
	member->status = status;
	memory->resident += change;
	/* Copying a shared page shows only as a fault. */
	memory->grown += MAX(MAX(change, faults * getpagesize()), 0);
	memory->changed |= change != 0 || faults > 0;
	set_memory(memory, member, MAX(member->memory + change, 0));
	claim_update(sandbox, member, change);
}

void memory_part(struct sandbox *sandbox, struct member *member)
{
	member->dying = true;
	memory_sample(sandbox, member, 0);
	sandbox->memory.changed = true;
}

/* Whatever the sandbox keeps outside its page tables shows in this figure of the whole host. */
static void watch_host_shared(struct memory *memory)
{
	struct sysinfo host;
	int64_t shared, grown;

	if (sysinfo(&host) < 0)
		return;
	shared = (int64_t)host.sharedram * host.mem_unit;
	/* Only rises are added: what others free must not hide what this sandbox takes. */
	grown = memory->measured_at ? MAX(shared - memory->host_shared, 0) : 0;
	if (!memory->measured_at)
		memory->host_shared_measured = shared;
	memory->host_shared = shared;
	memory->host_shared_grown += grown;
	memory->changed |= grown > 0;
}

/* Between vfork() and exec(), a child shows its parent's memory as its own. */
static bool borrows_memory(const struct sandbox *sandbox, const struct member *member)
{
	const struct member *parent = member_find(sandbox, member->stat.parent);

	return parent && !parent->dying &&
	       syscall(SYS_kcmp, member->living_tid, parent->living_tid, KCMP_VM, 0, 0) == 0;
}

static int64_t measure_member(struct sandbox *sandbox, const struct member *member,
			      const struct shared_memory *found)
{
	struct proc_share share;

	if (member->dying || borrows_memory(sandbox, member))
		return 0;
	/* A process that hides its detail pays in full. */
	if (!proc_share(member->living_tid, &share))
		return member->status.resident;
	sandbox->memory.lazy |= share.lazy > 0;
	if (share.shared > 0)
		share.shared = MAX(share.shared - shared_memory_mapped_by(found, member), 0);
	return share.anonymous + share.shared + member->status.page_tables;
}

void memory_measure(struct sandbox *sandbox)
{
	struct memory *memory = &sandbox->memory;
	int64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	struct shared_memory found = { 0 };
	struct member *member;

	watch_host_shared(memory);
	shared_memory_find(sandbox, &found);
	/* What was not searched may hold all that the host's shared memory has gained. */
	if (found.effort < 0)
		found.in_files = MAX(found.in_files, memory->shared_memory - memory->segments +
							     memory->host_shared -
							     memory->host_shared_measured);
	memory->host_shared_measured = memory->host_shared;
	memory->shared_memory = found.in_files + found.in_segments;
	memory->segments = found.in_segments;
	memory->used = memory->shared_memory;
	memory->grown = memory->host_shared_grown = 0;
	memory->lazy = false;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		member->memory = measure_member(sandbox, member, &found);
		memory->used += member->memory;
	}
	shared_memory_free(&found);
	/*
	 * The walk is not atomic. A process that let go of shared pages after it was read has left
	 * them to be counted again in those read later, so take back what it no longer has.
	 */
	LIST_FOREACH(member, &sandbox->members.all, link) {
		int64_t walked = member->memory;

		memory_sample(sandbox, member, 0);
		set_memory(memory, member, MIN(walked, member->status.resident));
	}
	memory->measured = memory->used;
	memory->peak = MAX(memory->peak, memory->used);
	memory->measured_at = clock_now();
	memory->measured_cpu = sandbox->cpu.total;
	memory->measure_cost = clock_read(CLOCK_PROCESS_CPUTIME_ID) - start;
	memory->changed = memory->grown > 0;
	/* Whoever asked for the figure, it is the next poll that acts on it. */
	if (!limit_covers(sandbox->budget.memory, memory->used))
		pacing_wake(sandbox);
}

void memory_refresh(struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;

	if (memory->changed && clock_now() - memory->measured_at >= 4 * memory->measure_cost)
		memory_measure(sandbox);
}

struct view_figures memory_figures(const struct sandbox *sandbox)
{
	return (struct view_figures){ sandbox->budget.memory, sandbox->memory.used };
}

static void show(struct sandbox *sandbox)
{
	struct view_figures figures = memory_figures(sandbox);
	struct memory *memory = &sandbox->memory;

	if (figures.max_memory == memory->shown_cap &&
	    llabs(figures.memory_used - memory->shown_used) < VIEW_STEP &&
	    clock_now() - memory->shown_at < VIEW_GAP)
		return;
	memory->shown_at = clock_now();
	memory->shown_cap = figures.max_memory;
	memory->shown_used = figures.memory_used;
	view_refresh(&sandbox->shared, &figures);
}

/* A small command leaves the estimate as good as it was, and costs less than a walk would. */
static bool may_have_drifted(const struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;

	return memory->changed &&
	       (memory->shared_memory > 0 || memory->lazy ||
		memory_at_most(sandbox) - memory->measured >= LEISURE_STEP ||
		llabs(memory->used - memory->measured) >= LEISURE_STEP ||
		sandbox->cpu.total - memory->measured_cpu >= LEISURE_RATIO * memory->measure_cost);
}

void memory_rest(struct sandbox *sandbox)
{
	if (may_have_drifted(sandbox))
		memory_refresh(sandbox);
	show(sandbox);
}

/* The cap, and as much of the reserve as the logins entitled to it are using. */
static int64_t allowance(const struct sandbox *sandbox)
{
	const struct member *member;
	int64_t reserve = 0;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login->rescue)
			reserve += member->memory;
	return sandbox->budget.memory + MIN(reserve, RESERVE_MEMORY);
}

static struct member *largest(const struct sandbox *sandbox)
{
	struct member *member, *found = NULL;
	int64_t best = -1;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		struct suspect suspect = { member->memory, member->shared_memory, member->dying,
					   false };
		int64_t rank = decide_rank(&suspect, BLAME_LARGEST);

		if (rank > best) {
			best = rank;
			found = member;
		}
	}
	return found;
}

static void kill_until_it_fits(struct sandbox *sandbox, int64_t allowed)
{
	struct memory *memory = &sandbox->memory;
	/* No death frees a System V segment, so those beyond the cap are not held against anyone.
	 */
	int64_t use = memory->used - MAX(memory->segments - sandbox->budget.memory, 0);
	struct member *victim;

	while (use > allowed && (victim = largest(sandbox))) {
		int64_t size = victim->memory + victim->shared_memory;

		notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_MEMORY,
							   .action = LIMIT_KILLED,
							   .use = use,
							   .amount = size,
							   .pid = victim->pid });
		if (!sandbox->terms.of[SET_ENFORCE])
			return;
		member_signal(victim, SIGKILL);
		/* Among many that grow, it waits long for a core to die on. */
		if (size <= QUICK_TO_RELEASE)
			(void)syscall(SYS_process_mrelease, victim->pidfd, 0);
		memory_part(sandbox, victim);
		/* The pages that it shared pass to the others, which the next poll has to see. */
		memory->grown += size;
		sandbox->meter.stirred = true;
		use -= size;
	}
}

static bool must_measure(const struct sandbox *sandbox, int64_t allowed)
{
	const struct memory *memory = &sandbox->memory;

	if (memory_at_most(sandbox) <= allowed)
		return false;
	if (memory->measured > allowed)
		return sandbox->terms.of[SET_ENFORCE];
	return memory->grown + memory->host_shared_grown >= REMEASURE_STEP;
}

void memory_enforce(struct sandbox *sandbox)
{
	struct memory *memory = &sandbox->memory;
	bool capped = sandbox->budget.memory != SETTING_OFF;
	int64_t age = clock_now() - memory->measured_at;
	const struct member *top = largest(sandbox);

	watch_host_shared(memory);
	/* Writing to such a page makes no fault, and changes none of the cheap figures. */
	memory->changed |= memory->lazy && sandbox->cpu.total > memory->measured_cpu;
	if (top)
		memory->peak = MAX(memory->peak, top->memory);
	if ((capped && must_measure(sandbox, allowance(sandbox))) ||
	    (may_have_drifted(sandbox) &&
	     age >= MAX(LEISURE_GAP, LEISURE_RATIO * memory->measure_cost))) {
		memory_measure(sandbox);
		if (capped)
			kill_until_it_fits(sandbox, allowance(sandbox));
	}
	show(sandbox);
}

bool memory_pressed(const struct sandbox *sandbox)
{
	int64_t cap = sandbox->budget.memory;

	return cap != SETTING_OFF && sandbox->memory.used > cap - MIN(RESERVE_MEMORY, cap / 2);
}
