/* What the kernel killed or refused for want of memory or tasks. It counts, but names nobody. */
#include "supervisor/budget/shortage.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "lib/base/text.h"
#include "supervisor/budget/cgroup.h"
#include "supervisor/budget/slices.h"
#include "supervisor/state/notice.h"

/* From a shortage, or a death, to the count of the kill that goes with it. */
#define SAME_EVENT (2 * SECOND)
/* The host's own count is a long file. It is followed only for a process that could be chosen. */
#define LIKELY_VICTIM (32 * MIB)
#define HOST_GAP SECOND

/* Linux 6.15. */
struct pidfd_exit {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t status;
};
#define PIDFD_GET_EXIT _IOWR(0xff, 11, struct pidfd_exit)
#define PIDFD_HAS_EXIT 8

/* The signal shows from when it is sent until the parent has waited. */
static bool has_sigkill(pid_t pid)
{
	struct proc_status status;

	return proc_status(pid, &status) && (status.pending_signals & SIGNAL_BIT(SIGKILL));
}

/* 1 or 0; -1 if the parent has waited, and this kernel keeps no record. */
static int died_of_sigkill(const struct member *member)
{
	struct pidfd_exit end = { .mask = PIDFD_HAS_EXIT };
	struct proc_status status;

	if (proc_status(member->pid, &status))
		return (status.pending_signals & SIGNAL_BIT(SIGKILL)) != 0;
	if (ioctl(member->pidfd, PIDFD_GET_EXIT, &end) < 0 || !(end.mask & PIDFD_HAS_EXIT))
		return -1;
	return WIFSIGNALED(end.status) && WTERMSIG(end.status) == SIGKILL;
}

/* We are ending it, or have said who did. */
static bool is_explained(const struct member *member)
{
	return member->dying || member->login->ending;
}

static struct departure departure_of(const struct member *member)
{
	struct departure one = { .pid = member->pid,
				 .size = member->last_size,
				 .time = clock_now() };

	memcpy(one.command, member->stat.command, sizeof(one.command));
	return one;
}

static void tell(struct sandbox *sandbox, const struct departure *victim, enum limit_scope scope)
{
	struct limit_hit hit = { .setting = SET_MAX_MEMORY,
				 .action = LIMIT_KILLED,
				 .scope = scope,
				 .by_kernel = true,
				 .use = MAX(sandbox->memory.used, victim->size),
				 .amount = victim->size,
				 .pid = victim->pid,
				 .command = victim->pid ? victim->command : NULL };

	if (scope == SCOPE_POOL)
		hit.cap = cgroup_number(sandbox, CGROUP_POOL, "memory.max", NULL);
	if (scope == SCOPE_SLICE)
		hit.cap = slices_memory(sandbox).cap;
	if (scope == SCOPE_HOST)
		hit.cap = (int64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
	if (scope == SCOPE_SANDBOX)
		hit.use = cgroup_number(sandbox, CGROUP_WORK, CGROUP_MAIN "/memory.max", NULL);
	notice_limit(sandbox, &hit);
}

static int64_t pool_shortages(const struct sandbox *sandbox)
{
	return cgroup_number(sandbox, CGROUP_POOL, "memory.events.local", "oom");
}

/* Under the limits that the site has put on the cgroups above, a pool's apart. */
static int64_t slice_shortages(const struct sandbox *sandbox)
{
	return slices_memory(sandbox).times - pool_shortages(sandbox);
}

static void follow(int64_t count, int64_t *known, int64_t *rose_at)
{
	if (count > *known)
		*rose_at = clock_now();
	*known = MAX(count, *known);
}

static enum limit_scope slice_or_host(struct sandbox *sandbox)
{
	struct cgroup *cgroup = &sandbox->cgroup;

	follow(slice_shortages(sandbox), &cgroup->slice_shortages, &cgroup->slice_shortage_at);
	return cgroup->slice_shortage_at && clock_now() - cgroup->slice_shortage_at < SAME_EVENT
		       ? SCOPE_SLICE
		       : SCOPE_HOST;
}

/* The rise in the host's count, which includes the kills in any cgroup, since it was last read. */
static int64_t new_host_kills(struct sandbox *sandbox)
{
	struct memory *memory = &sandbox->memory;
	AUTO_FCLOSE FILE *table = fopen("/proc/vmstat", "re");
	int64_t before = memory->host_kills;
	bool known = memory->host_kills_seen != 0;
	char line[96];

	while (table && fgets(line, sizeof(line), table)) {
		if (strncmp(line, "oom_kill ", strlen("oom_kill ")) != 0)
			continue;
		memory->host_kills = strtoll(line + strlen("oom_kill "), NULL, 10);
		memory->host_kills_seen = clock_now();
		break;
	}
	if (!known)
		sandbox->cgroup.slice_shortages = slice_shortages(sandbox);
	return known ? memory->host_kills - before : 0;
}

static bool is_likely_victim(const struct member *member)
{
	return !is_explained(member) && member->last_size >= LIKELY_VICTIM &&
	       died_of_sigkill(member) > 0;
}

static void tell_of_host(struct sandbox *sandbox, const struct member *victim)
{
	struct departure one = departure_of(victim);

	tell(sandbox, &one, slice_or_host(sandbox));
}

/* A victim can be slow to die, and by then the rise that was read now would be gone. */
static void find_host_victims(struct sandbox *sandbox, int64_t kills, const struct member *told)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		if (kills <= 0 || member == told || !is_likely_victim(member))
			continue;
		member->dying = true;
		tell_of_host(sandbox, member);
		kills--;
	}
}

void shortage_watch_host(struct sandbox *sandbox)
{
	struct memory *memory = &sandbox->memory;

	if (memory->resident >= LIKELY_VICTIM && clock_now() - memory->host_kills_seen >= HOST_GAP)
		find_host_victims(sandbox, new_host_kills(sandbox), NULL);
}

bool shortage_watch_tasks(struct sandbox *sandbox, bool refused, pid_t pid)
{
	struct cgroup *cgroup = &sandbox->cgroup;
	struct slice_limit tasks = slices_tasks(sandbox);
	bool counted = cgroup->slice_tasks_seen && tasks.times > cgroup->slice_refusals;
	/* Before Linux 6.11 a refusal is counted where the fork was, and not where the limit is. */
	bool not_ours = !sandbox->terms.of[SET_ENFORCE] ||
			(limit_covers(sandbox->budget.processes, tasks.cap) &&
			 limit_covers(sandbox->terms.of[SET_MAX_TASKS], tasks.cap));

	cgroup->slice_refusals = tasks.times;
	cgroup->slice_tasks_seen = true;
	if (tasks.cap == SETTING_OFF ||
	    !(counted || tasks.use >= tasks.cap || (refused && not_ours)))
		return false;
	notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_TASKS,
						   .action = LIMIT_REFUSED,
						   .scope = SCOPE_SLICE,
						   .cap = tasks.cap,
						   .use = tasks.use,
						   .pid = pid });
	return true;
}

void shortage_note_departure(struct sandbox *sandbox, const struct member *member)
{
	struct departure *departed = &sandbox->memory.departed, one = departure_of(member);

	if (is_explained(member))
		return;
	if (cgroup_in_force(sandbox)) {
		if ((one.size > departed->size || one.time - departed->time > SAME_EVENT) &&
		    died_of_sigkill(member) != 0)
			*departed = one;
	} else if (is_likely_victim(member)) {
		int64_t kills = new_host_kills(sandbox);

		if (kills > 0)
			tell_of_host(sandbox, member);
		find_host_victims(sandbox, kills - 1, member);
	}
}

void shortage_begin(struct sandbox *sandbox)
{
	sandbox->cgroup.pool_shortages = pool_shortages(sandbox);
	sandbox->cgroup.slice_shortages = slice_shortages(sandbox);
}

static enum limit_scope what_ran_out(struct sandbox *sandbox)
{
	struct cgroup *cgroup = &sandbox->cgroup;
	int64_t now = clock_now();

	if (cgroup->own_shortage_at && now - cgroup->own_shortage_at < SAME_EVENT)
		return SCOPE_SANDBOX;
	if (cgroup->pool_shortage_at && now - cgroup->pool_shortage_at < SAME_EVENT)
		return SCOPE_POOL;
	return slice_or_host(sandbox);
}

/* The largest that has just died, or is dying, and not at our hands. */
static struct departure take_victim(struct sandbox *sandbox)
{
	struct departure *departed = &sandbox->memory.departed, victim = { 0 };
	struct member *member, *dying = NULL;

	if (clock_now() - departed->time < SAME_EVENT)
		victim = *departed;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		if (member->dying || member->last_size < victim.size || !has_sigkill(member->pid))
			continue;
		victim = departure_of(member);
		dying = member;
	}
	if (dying)
		dying->dying = true;
	else
		*departed = (struct departure){ 0 };
	sandbox->memory.killed_at = clock_now();
	return victim;
}

void shortage_watch_cgroup(struct sandbox *sandbox)
{
	struct cgroup *cgroup = &sandbox->cgroup;
	struct cgroup_text events;
	enum limit_scope scope;
	int64_t kills;

	cgroup_read(sandbox, CGROUP_WORK, "memory.events", &events);
	follow(cgroup_figure(&events, "oom"), &cgroup->own_shortages, &cgroup->own_shortage_at);
	follow(pool_shortages(sandbox), &cgroup->pool_shortages, &cgroup->pool_shortage_at);
	kills = cgroup_figure(&events, "oom_kill");
	if (kills <= cgroup->kills)
		return;
	for (scope = what_ran_out(sandbox); cgroup->kills < kills; cgroup->kills++) {
		struct departure victim = take_victim(sandbox);

		tell(sandbox, &victim, scope);
	}
}
