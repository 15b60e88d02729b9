/*
 * max_memory in a cgroup. The kernel would kill the largest process, which for a file in memory or
 * a socket's buffers is the shell. So there are three lines: at the cap the supervisor chooses the
 * victim; at memory.high the kernel slows whatever grows, and wakes it; at memory.max it kills.
 */
#include "supervisor/budget/cgroup/cgroup.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/base/log.h"
#include "lib/base/mount_table.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/memory.h"

/* An excess that no process accounts for is usually being freed, so wait before killing. */
#define UNEXPLAINED_TIME (500 * MSEC)
#define DYING_TIME (10 * SECOND)
#define UNEXPLAINED_GAP (10 * MSEC)

static int64_t private_tmp_use(const struct sandbox *sandbox)
{
	struct statfs tmp;

	if (sandbox->shared.fds[SHARED_TMP] < 0 ||
	    fstatfs(sandbox->shared.fds[SHARED_TMP], &tmp) < 0)
		return 0;
	return (int64_t)(tmp.f_blocks - tmp.f_bfree) * tmp.f_bsize;
}

/* All that the kernel charges and cannot take back. */
static void count(struct sandbox *sandbox)
{
	int64_t tmp_before = private_tmp_use(sandbox), pages, structures, kernel, swap, files;
	const struct member *member;
	struct cgroup_text stat;

	cgroup_read(CGROUP_WORK, "memory.stat", &stat);
	swap = MAX(cgroup_number(CGROUP_WORK, "memory.swap.current", NULL) -
			   cgroup_figure(&stat, "swapcached"),
		   0);
	cgroup.in_tmp = MAX(tmp_before, private_tmp_use(sandbox));
	/* Unlike `anon`, these leave out what was given up with MADV_FREE. */
	pages = cgroup_figure(&stat, "active_anon") + cgroup_figure(&stat, "inactive_anon") +
		cgroup_figure(&stat, "unevictable");
	structures = cgroup_figure(&stat, "kernel_stack") + cgroup_figure(&stat, "pagetables");
	/* Before Linux 5.18 there is no sum. */
	kernel = MAX(cgroup_figure(&stat, "kernel") - cgroup_figure(&stat, "slab_reclaimable"),
		     structures + cgroup_figure(&stat, "slab_unreclaimable"));
	cgroup.in_buffers = kernel - structures + cgroup_figure(&stat, "sock");
	cgroup.in_cache = cgroup_figure(&stat, "active_file") +
			  cgroup_figure(&stat, "inactive_file") +
			  cgroup_figure(&stat, "slab_reclaimable");
	files = swap;
	LIST_FOREACH(member, &sandbox->members.all, link)
		files -= member->status.swapped;
	sandbox->memory.in_files =
		MAX(cgroup_figure(&stat, "shmem") + MAX(files, 0) - cgroup.in_tmp, 0);
	sandbox->memory.used =
		MAX(pages + swap - cgroup.in_tmp, 0) + structures + cgroup.in_buffers;
	sandbox->memory.peak = MAX(sandbox->memory.peak, sandbox->memory.used);
}

/* The kernel does not say whose sockets and pipes are full, so they go by how many each has. */
static void share_out_buffers(struct sandbox *sandbox)
{
	struct member *member;
	int64_t weight = 0;

	LIST_FOREACH(member, &sandbox->members.all, link)
		weight += member->buffers / MIB;
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->buffers > 0)
			member->shared_memory +=
				MIN(member->buffers,
				    cgroup.in_buffers / weight * (member->buffers / MIB));
}

/* A private /tmp has a cap of its own. */
static void find_devices(const struct sandbox *sandbox, struct shared_memory *found, pid_t pid)
{
	AUTO_FCLOSE FILE *mounts = fopen(proc_path(pid, "mountinfo").text, "re");
	struct stat private_tmp = { 0 };
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (sandbox->shared.fds[SHARED_TMP] >= 0)
		(void)fstat(sandbox->shared.fds[SHARED_TMP], &private_tmp);
	while (mounts && getline(&line, &size, mounts) > 0) {
		struct mount_row mount = { .line = line };

		if (mount_row_parse(&mount) == 0 && strcmp(mount.type, "tmpfs") == 0 &&
		    mount.device_number != private_tmp.st_dev &&
		    ARRAY_GROW(found->devices, found->device_count))
			found->devices[found->device_count++] = mount.device_number;
	}
}

/* The kernel has the sum of files and segments, so this only finds out whose they are. */
static void find_shared(struct sandbox *sandbox, struct shared_memory *found)
{
	const struct member *member;

	(void)contention_is_high(sandbox);
	cgroup.walk_began = clock_now();
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (!member->dying && found->device_count == 0)
			find_devices(sandbox, found, member->living_tid);
	shared_memory_find(sandbox, found);
}

void cgroup_memory_measure(struct sandbox *sandbox)
{
	memory_weigh(sandbox, find_shared);
	cgroup.walk_began = 0;
	count(sandbox);
	share_out_buffers(sandbox);
}

/*
 * The use is read before the claims. Memory that is touched in between then counts in neither; in
 * the other order it would count twice, and a request that fits could be refused.
 */
bool cgroup_memory_fits(struct sandbox *sandbox, int64_t bytes)
{
	const struct memory *memory = &sandbox->memory;
	struct member *member;
	int64_t room;

	count(sandbox);
	room = sandbox->budget.memory - memory->used - bytes;
	if (memory->claimed <= room)
		return true;
	memory_sample_claimants(sandbox);
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->claim.bytes > 0 && room >= 0 && memory->claimed > room &&
		    !(contention_is_high(sandbox) && member->busy))
			room += claim_being_unmapped(member);
	return memory->claimed <= room;
}

/* The kernel's peak sees what came and went between two polls, but includes the page cache. */
static void follow_peak(struct sandbox *sandbox, int64_t free_before)
{
	int64_t peak = cgroup_number(CGROUP_WORK, "memory.peak", NULL);

	if (peak > cgroup.peak)
		sandbox->memory.peak =
			MAX(sandbox->memory.peak,
			    peak - MAX(free_before, cgroup.in_cache + cgroup.in_tmp));
	cgroup.peak = peak;
}

static bool awaits_a_death(const struct sandbox *sandbox)
{
	const struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->dying)
			return clock_now() - sandbox->memory.killed_at < DYING_TIME;
	return false;
}

static bool is_briefly_unexplained(struct sandbox *sandbox, int64_t allowed)
{
	int64_t own = 0, shared = 0;
	const struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		own += member->memory;
		shared += member->shared_memory;
	}
	if (own + MAX(shared, sandbox->memory.in_files) > allowed)
		return false;
	if (!cgroup.unexplained_since)
		cgroup.unexplained_since = clock_now();
	return clock_now() - cgroup.unexplained_since < UNEXPLAINED_TIME;
}

/* Returns false if it has to look again soon. */
static bool end_culprit(struct sandbox *sandbox)
{
	struct memory_facts facts = memory_facts(sandbox);
	struct member *writer;
	enum blame blame;

	/* The cheap figures count shared pages as each process's own. */
	facts.largest_alone = 0;
	if (decide_blame(&facts) == BLAME_NOBODY)
		return true;
	/* Where nothing is killed the excess lasts, and is not worth a walk at every poll. */
	if (!sandbox->terms.of[SET_ENFORCE] &&
	    clock_now() - sandbox->memory.measured_at <
		    BACKGROUND_RATIO * sandbox->memory.measure_cost)
		return true;
	if (awaits_a_death(sandbox))
		return false;
	cgroup_memory_measure(sandbox);
	memory_allow_unfreeable(sandbox, 0);
	facts = memory_facts(sandbox);
	blame = decide_blame(&facts);
	if (blame == BLAME_WRITER) {
		if ((writer = memory_victim(sandbox, blame)))
			memory_kill(sandbox, writer, facts.use, blame);
		memory_allow_unfreeable(sandbox, facts.use - facts.allowed + ROOM_TO_TIDY);
	} else if (blame == BLAME_LARGEST) {
		if (is_briefly_unexplained(sandbox, facts.allowed + facts.unfreeable))
			return false;
		memory_kill_until_it_fits(sandbox, facts.use, facts.allowed + facts.unfreeable);
	}
	return true;
}

/*
 * Lowering memory.max makes the kernel kill until the use fits. It overlooks a victim that is still
 * giving its memory back, and goes on to the shell. So that line falls last.
 */
static bool must_shrink_first(struct sandbox *sandbox, int64_t line)
{
	int64_t *since = &cgroup.shrinking_since;

	if (cgroup_would_lower(CGROUP_MAIN_MEMORY_MAX, line)) {
		struct memory_facts facts = memory_facts(sandbox);

		if (!*since)
			*since = clock_now();
		/* The cap may fall again meanwhile, and its victim needs as long as the first. */
		if (awaits_a_death(sandbox) ? clock_now() - *since < 2 * DYING_TIME
					    : facts.use - facts.unfreeable > facts.allowed &&
						      clock_now() - *since < DYING_TIME)
			return true;
	}
	*since = 0;
	return false;
}

int cgroup_memory_apply(struct sandbox *sandbox)
{
	bool enforced = sandbox->terms.of[SET_ENFORCE];
	int64_t cap = enforced ? sandbox->budget.memory : SETTING_OFF;
	int64_t swap = enforced ? sandbox->terms.of[SET_MAX_SWAP] : SETTING_OFF;
	int64_t high = cap, main = cap, all = cap;

	if (cap != SETTING_OFF) {
		/* The kernel also charges a private /tmp, which has a cap of its own. */
		high = cap + MAX(cap / 20 + 8 * MIB, sandbox->memory.unfreeable + 4 * MIB) +
		       roundup(cgroup.in_tmp, MIB);
		main = cap + cap / 10 + 32 * MIB +
		       MIN(MAX(sandbox->terms.of[SET_PRIVATE_TMP], cgroup.in_tmp), INT64_MAX / 2);
		all = main + RESERVE_MEMORY;
	}
	if (must_shrink_first(sandbox, main))
		due_by(&sandbox->meter.due, clock_now() + LONGEST_GAP);
	else if (cgroup_put_limit(CGROUP_MEMORY_MAX, all) < 0 ||
		 cgroup_put_limit(CGROUP_MAIN_MEMORY_MAX, main) < 0)
		return -1;
	if (cgroup_put_limit(CGROUP_MAIN_MEMORY_HIGH, high) < 0 ||
	    cgroup_put_limit(CGROUP_RESERVE_MEMORY_HIGH, high) < 0)
		return -1;
	return cgroup_put_limit(CGROUP_SWAP_MAX, limit_covers(cap, swap) ? swap : cap);
}

void cgroup_memory_enforce(struct sandbox *sandbox)
{
	int64_t free_before = cgroup.in_cache + cgroup.in_tmp, rise;

	cgroup_events_of_memory(sandbox);
	count(sandbox);
	/* Only a walk says whose files have grown. */
	rise = sandbox->nested.count ? sandbox->memory.in_files - sandbox->memory.files_before : 0;
	sandbox->memory.grown_unmapped += MAX(rise, 0);
	sandbox->memory.changed |= rise > 0;
	follow_peak(sandbox, free_before);
	memory_allow_unfreeable(sandbox, 0);
	if (sandbox->budget.memory == SETTING_OFF || end_culprit(sandbox))
		cgroup.unexplained_since = 0;
	else
		due_by(&sandbox->meter.due,
		       clock_now() + UNEXPLAINED_GAP + 4 * sandbox->memory.measure_cost);
	memory_note_use(sandbox);
	if (cgroup_memory_apply(sandbox) < 0)
		log_system(LOG_ERR, "cannot set memory.high: %s", strerror(errno));
	memory_show(sandbox);
}
