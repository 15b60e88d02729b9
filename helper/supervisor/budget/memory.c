/* max_memory: each member's part, the choice of victim, and the figures on show. */
#include "supervisor/budget/memory.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>

#include "lib/base/syscalls.h"
#include "supervisor/budget/backend.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/view_files.h"

/* process_mrelease() of a larger victim would delay the next poll for too long. */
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

static void set_memory(struct sandbox *sandbox, struct member *member, int64_t bytes)
{
	sandbox->backend->charge(sandbox, member->login, 0, bytes - member->memory);
	member->memory = bytes;
	if (bytes > 0)
		member->last_size = bytes;
}

/* Between vfork() and exec(), a child shows its parent's memory as its own. */
static bool borrows_memory(struct sandbox *sandbox, const struct member *member)
{
	const struct member *parent = member_find(sandbox, member->stat.parent);

	/* kcmp() waits for an exec() of either. */
	return parent && !parent->dying &&
	       !sandbox->backend->would_block(sandbox, parent, FILES_STAT) &&
	       syscall(SYS_kcmp, member->living_tid, parent->living_tid, KCMP_VM, 0, 0) == 0;
}

/* The kernel's high-water mark includes mapped files, which are free. */
static void note_mark(struct sandbox *sandbox, struct member *member, const struct proc_status *now)
{
	member->most_mapped = MAX(member->most_mapped, now->files + now->shared);
	if (member_report(member) && now->high_water > member->status.high_water &&
	    !(member->stat.before_exec && borrows_memory(sandbox, member)))
		member->mark = MAX(member->mark, now->high_water - member->most_mapped);
}

void memory_sample(struct sandbox *sandbox, struct member *member, int64_t faults)
{
	struct memory *memory = &sandbox->memory;
	struct proc_status status;
	int64_t change;

	claim_check_call(member);
	if (member->dying || !read_status(member, &status))
		status = (struct proc_status){ 0 };
	change = status.resident - member->status.resident;
	note_mark(sandbox, member, &status);
	member->status = status;
	memory->resident += change;
	/* Copying a shared page shows only as a fault. */
	memory->grown += MAX(MAX(change, faults * getpagesize()), 0);
	memory->changed |= change != 0 || faults > 0;
	set_memory(sandbox, member, MAX(member->memory + change, 0));
	claim_update(sandbox, member, change);
}

void memory_part(struct sandbox *sandbox, struct member *member)
{
	member->dying = true;
	memory_sample(sandbox, member, 0);
	sandbox->memory.changed = true;
}

/*
 * Without a walk: the last figure, with the growth since. Of what it was forked with, a child owns
 * only the pages that it has copied.
 */
static int64_t estimate_member(const struct sandbox *sandbox, struct member *member)
{
	const struct member *parent = member_find(sandbox, member->stat.parent);
	const struct proc_status *status = &member->status;
	int64_t counted = MIN(status->shared, sandbox->memory.shared_memory);
	int64_t own = status->resident - counted;
	int64_t copied = member->stat.faults * getpagesize() + status->page_tables;

	member->writes_files |= status->shared >= MIB;
	if (!parent || !member->stat.before_exec)
		return MIN(own, member->memory);
	return MIN(own, MAX(copied, status->resident - parent->status.resident));
}

static int64_t measure_member(struct sandbox *sandbox, struct member *member,
			      const struct shared_memory *found)
{
	struct proc_share share;

	member->files_held = member->shared_memory;
	member->files_mapped = 0;
	if (member->dying)
		return 0;
	if (sandbox->backend->would_block(sandbox, member, FILES_MAPPINGS))
		return estimate_member(sandbox, member);
	if (borrows_memory(sandbox, member))
		return 0;
	/* A process that hides its detail pays in full. */
	if (!proc_share(member->living_tid, &share))
		return member->status.resident;
	sandbox->memory.lazy |= share.lazy > 0;
	member->lazy |= share.lazy > 0;
	member->writes_files |= share.shared >= MIB;
	if (share.shared > 0)
		member->files_mapped = MIN(share.shared, shared_memory_mapped_by(found, member));
	return share.anonymous + share.shared - member->files_mapped + member->status.page_tables;
}

void memory_weigh(struct sandbox *sandbox, shared_memory_search *search)
{
	struct memory *memory = &sandbox->memory;
	int64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	struct shared_memory found = { 0 };
	struct member *member;

	search(sandbox, &found);
	memory->segments = found.segments.resident;
	memory->host_segments = MIN(found.segments.on_host, found.segments.resident);
	memory->in_files = found.in_shm + memory->segments + found.semaphores_and_messages;
	memory->shared_memory = found.in_memfds + memory->in_files;
	memory->used = memory->shared_memory;
	memory->grown = memory->grown_unmapped = 0;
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
		set_memory(sandbox, member, MIN(walked, member->status.resident));
	}
	memory->measured_at = clock_now();
	memory->measure_cost = clock_read(CLOCK_PROCESS_CPUTIME_ID) - start;
	memory->changed = memory->grown > 0;
}

void memory_sample_claimants(struct sandbox *sandbox)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->claim.bytes > 0)
			memory_sample(sandbox, member, 0);
}

void memory_refresh(struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;

	if (memory->changed && clock_now() - memory->measured_at >= 4 * memory->measure_cost)
		sandbox->backend->measure(sandbox);
}

struct view_figures memory_figures(const struct sandbox *sandbox)
{
	return (struct view_figures){ sandbox->budget.memory, sandbox->memory.used };
}

void memory_show(struct sandbox *sandbox)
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

int64_t memory_allowance(const struct sandbox *sandbox)
{
	const struct member *member;
	int64_t reserve = 0;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login->rescue)
			reserve += member->memory;
	return sandbox->budget.memory + MIN(reserve, RESERVE_MEMORY);
}

struct memory_facts memory_facts(const struct sandbox *sandbox)
{
	const struct memory *memory = &sandbox->memory;
	struct memory_facts facts = { .use = memory->used,
				      .allowed = memory_allowance(sandbox),
				      .unfreeable = memory->unfreeable,
				      .files = memory->in_files,
				      .files_rise = memory->in_files - memory->files_before };
	const struct member *member;

	facts.others_rise = facts.use - memory->used_before - facts.files_rise;
	/* Not even the end of the sandbox would free these. */
	facts.unfreeable += MAX(memory->host_segments - sandbox->budget.memory, 0);
	LIST_FOREACH(member, &sandbox->members.all, link)
		facts.largest_alone = MAX(facts.largest_alone, member->memory);
	return facts;
}

void memory_note_use(struct sandbox *sandbox)
{
	struct memory *memory = &sandbox->memory;

	memory->unfreeable =
		MAX(memory->unfreeable - MAX(memory->files_before - memory->in_files, 0), 0);
	memory->files_before = memory->in_files;
	memory->used_before = memory->used;
}

void memory_allow_unfreeable(struct sandbox *sandbox, int64_t at_least)
{
	struct memory *memory = &sandbox->memory;
	int64_t cap = sandbox->budget.memory;

	if (cap == SETTING_OFF)
		return;
	at_least = MAX(at_least, memory->in_files + MIN(RESERVE_MEMORY, cap / 2) - cap);
	memory->unfreeable = MIN(MAX(memory->unfreeable, at_least), cap / 10 + 20 * MIB);
}

struct member *memory_victim(const struct sandbox *sandbox, enum blame blame)
{
	struct member *member, *found = NULL;
	int64_t best = -1;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		bool active =
			member->ran > 0 || member->stat.state == 'R' || member->stat.state == 'D';
		struct suspect suspect = { member->memory, member->shared_memory, member->dying,
					   active && member->writes_files };
		int64_t rank = decide_rank(&suspect, blame);

		if (rank > best) {
			best = rank;
			found = member;
		}
	}
	return found;
}

/* A container's files go only with the last process in its mount namespace. */
static void kill_container(struct sandbox *sandbox, const struct member *holder)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member != holder && member->mounts == holder->mounts) {
			member_signal(member, SIGKILL);
			memory_part(sandbox, member);
		}
}

int64_t memory_kill(struct sandbox *sandbox, struct member *victim, int64_t use, enum blame blame)
{
	int64_t size = victim->memory + victim->shared_memory;

	notice_limit(sandbox, &(struct limit_hit){
				      .setting = SET_MAX_MEMORY,
				      .action = LIMIT_KILLED,
				      .use = use,
				      .amount = size,
				      .in_files = MAX(sandbox->memory.in_files, victim->in_mounts),
				      .as_writer = blame == BLAME_WRITER,
				      .pid = victim->pid });
	if (!sandbox->terms.of[SET_ENFORCE])
		return use;
	member_signal(victim, SIGKILL);
	if (victim->in_mounts > size / 2)
		kill_container(sandbox, victim);
	/* In a busy sandbox the victim waits long for a core, so its memory is freed for it. */
	if (size <= QUICK_TO_RELEASE &&
	    !sandbox->backend->would_block(sandbox, victim, FILES_MAPPINGS))
		(void)syscall(SYS_process_mrelease, victim->pidfd, 0);
	memory_part(sandbox, victim);
	/* The pages that it shared pass to the others, which the next poll has to see. */
	sandbox->memory.grown += size;
	sandbox->memory.killed_at = clock_now();
	sandbox->meter.members_changed = true;
	return size;
}

void memory_kill_until_it_fits(struct sandbox *sandbox, int64_t use, int64_t allowed)
{
	struct member *victim;

	while (use > allowed && (victim = memory_victim(sandbox, BLAME_LARGEST)))
		use -= memory_kill(sandbox, victim, use, BLAME_LARGEST);
}
