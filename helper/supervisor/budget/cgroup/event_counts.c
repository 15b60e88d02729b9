/* What the kernel killed or refused in the cgroup. It counts, but names nobody. */
#include "supervisor/budget/cgroup/cgroup.h"

static int64_t pool_shortages(void)
{
	return cgroup_number(CGROUP_POOL, "memory.events.local", "oom");
}

/* The limits that the site has put on the cgroups above, a pool's apart. */
static struct slice_limit slice_shortages(void)
{
	struct slice_limit slices = slices_memory(cgroup.files.fds[CGROUP_WORK], "..");

	slices.times -= pool_shortages();
	return slices;
}

void cgroup_events_begin(void)
{
	cgroup.pool_shortages.count = pool_shortages();
	cgroup.slice_shortages.count = slice_shortages().times;
}

bool cgroup_events_of_tasks(struct sandbox *sandbox, bool refused, pid_t pid)
{
	struct slice_limit tasks = slices_tasks(cgroup.files.fds[CGROUP_WORK], "..");
	bool counted = cgroup.slice_tasks_seen && tasks.times > cgroup.slice_refusals;
	/* Before Linux 6.11 a refusal is counted where the fork was, and not where the limit is. */
	bool not_ours = !sandbox->terms.of[SET_ENFORCE] ||
			(limit_covers(sandbox->budget.processes, tasks.cap) &&
			 limit_covers(sandbox->terms.of[SET_MAX_TASKS], tasks.cap));

	cgroup.slice_refusals = tasks.times;
	cgroup.slice_tasks_seen = true;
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

void cgroup_events_departed(const struct member *member)
{
	struct departure one = oom_departure(member);

	if (!oom_is_explained(member) &&
	    (one.size > cgroup.departed.size || one.time - cgroup.departed.time > SAME_EVENT) &&
	    oom_died_of_sigkill(member) != 0)
		cgroup.departed = one;
}

static struct oom_cause what_ran_out(void)
{
	if (rise_is_recent(&cgroup.own_shortages))
		return (struct oom_cause){ SCOPE_SANDBOX,
					   .use = cgroup_number(CGROUP_WORK,
								CGROUP_MAIN "/memory.max", NULL) };
	if (rise_is_recent(&cgroup.pool_shortages))
		return (struct oom_cause){ SCOPE_POOL, .pool = cgroup.files.pool,
					   .cap = cgroup_number(CGROUP_POOL, "memory.max", NULL) };
	return oom_above(slice_shortages(), &cgroup.slice_shortages);
}

/* The largest that has just died, or is dying, and not at our hands. */
static struct departure take_victim(struct sandbox *sandbox)
{
	struct departure *departed = &cgroup.departed, victim = { 0 };
	struct member *member, *dying = NULL;

	if (clock_now() - departed->time < SAME_EVENT)
		victim = *departed;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		if (member->dying || member->last_size < victim.size ||
		    oom_died_of_sigkill(member) <= 0)
			continue;
		victim = oom_departure(member);
		dying = member;
	}
	if (dying)
		dying->dying = true;
	else
		*departed = (struct departure){ 0 };
	sandbox->memory.killed_at = clock_now();
	return victim;
}

void cgroup_events_of_memory(struct sandbox *sandbox)
{
	struct cgroup_text events;
	struct oom_cause cause;
	int64_t kills;

	cgroup_read(CGROUP_WORK, "memory.events", &events);
	rise_follow(&cgroup.own_shortages, cgroup_figure(&events, "oom"));
	rise_follow(&cgroup.pool_shortages, pool_shortages());
	kills = cgroup_figure(&events, "oom_kill");
	if (kills <= cgroup.kills)
		return;
	for (cause = what_ran_out(); cgroup.kills < kills; cgroup.kills++)
		oom_report(sandbox, take_victim(sandbox), cause);
}
