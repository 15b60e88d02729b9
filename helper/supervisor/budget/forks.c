/* The count of processes and tasks, and the room that is left. */
#include "supervisor/budget/forks.h"

#include "supervisor/budget/backend.h"
#include "supervisor/budget/crowd.h"
#include "supervisor/budget/decide.h"
#include "supervisor/budget/meter.h"
#include "supervisor/state/notice.h"

void forks_sweep(struct sandbox *sandbox)
{
	backend_of(sandbox)->sweep(sandbox);
}

void forks_settle(struct sandbox *sandbox)
{
	backend_of(sandbox)->settle(sandbox);
}

size_t forks_cap(const struct sandbox *sandbox, const struct login *login)
{
	if (sandbox->budget.processes == SETTING_OFF)
		return SIZE_MAX;
	return (size_t)sandbox->budget.processes + (login->rescue ? RESERVE_PROCESSES : 0);
}

bool forks_have_room(const struct sandbox *sandbox, const struct login *login)
{
	/* In a cgroup the grants are for threads. */
	size_t unsettled = cgroup_in_force(sandbox)
				   ? 0
				   : sandbox->forks.finished + sandbox->forks.counted_grants;

	return sandbox->members.count + unsettled < forks_cap(sandbox, login);
}

bool forks_admit(struct sandbox *sandbox, const struct login *login)
{
	if (cgroup_in_force(sandbox) || !forks_have_room(sandbox, login))
		forks_sweep(sandbox);
	return forks_have_room(sandbox, login);
}

/* As RLIMIT_NPROC counts them, but for what the account runs outside. */
static int64_t count_tasks(const struct sandbox *sandbox, const struct member **most)
{
	const struct member *member;
	const struct login *login;
	int64_t tasks = 0;

	LIST_FOREACH(login, &sandbox->logins, link)
		tasks += login->carrier && login->session.fd >= 0;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		tasks += MAX(member->stat.threads, 1);
		if (!*most || member->stat.threads > (*most)->stat.threads)
			*most = member;
	}
	return tasks;
}

void forks_watch_tasks(struct sandbox *sandbox)
{
	const struct member *most = NULL;
	int64_t cap = sandbox->terms.of[SET_MAX_TASKS], tasks = count_tasks(sandbox, &most);
	bool full = most && cap != SETTING_OFF && tasks >= cap;

	if (full && !sandbox->notices.tasks_full)
		notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_TASKS,
							   .action = LIMIT_REFUSED,
							   .use = tasks,
							   .amount = most->stat.threads,
							   .pid = most->pid });
	sandbox->notices.tasks_full = full;
}

void forks_note_refusals(struct sandbox *sandbox, int64_t count)
{
	struct login *login;

	/* The kernel does not say whose they were, so they go to a login that fills the sandbox. */
	LIST_FOREACH(login, &sandbox->logins, link)
		if (login->ending && login->members > sandbox->members.count / 2)
			login->refusals += count;
}

static bool was_just_refused(const struct sandbox *sandbox)
{
	return sandbox->forks.refused && clock_now() - sandbox->forks.refused < 2 * LONGEST_REST;
}

static bool is_overloaded(struct sandbox *sandbox)
{
	return cgroup_in_force(sandbox) && sandbox->terms.of[SET_ENFORCE] &&
	       crowd_is_large(sandbox);
}

static bool is_half_free(int64_t cap, int64_t in_use)
{
	return limit_covers(cap, 2 * in_use) && !decide_crowded(cap, in_use + 1);
}

bool forks_have_eased(struct sandbox *sandbox)
{
	const struct member *most = NULL;
	int64_t tasks = count_tasks(sandbox, &most);

	if (!is_half_free(sandbox->budget.processes, (int64_t)sandbox->members.count) ||
	    !is_half_free(sandbox->terms.of[SET_MAX_TASKS], tasks))
		return false;
	/* Processes that nobody has waited for are no members, and still fill a cgroup. */
	if (!was_just_refused(sandbox) && !is_overloaded(sandbox) &&
	    cgroup_number(sandbox, CGROUP_WORK, "pids.current", NULL) <= tasks + RESERVE_PROCESSES)
		return true;
	/* No event tells when these have passed. */
	due_by(&sandbox->meter.due, clock_now() + LONGEST_GAP);
	return false;
}

bool forks_pressed(struct sandbox *sandbox)
{
	const struct member *most = NULL;

	if (LIST_EMPTY(&sandbox->logins))
		return false;
	meter_poll(sandbox);
	/* The count of a fork bomb wavers, so a refusal just now tells as much. */
	if (decide_crowded(sandbox->budget.processes, (int64_t)sandbox->members.count) ||
	    (sandbox->members.count > 0 && was_just_refused(sandbox)))
		sandbox->forks.pressed_by = SET_MAX_PROCESSES;
	else if (decide_crowded(sandbox->terms.of[SET_MAX_TASKS], count_tasks(sandbox, &most) + 1))
		sandbox->forks.pressed_by = SET_MAX_TASKS;
	else if (is_overloaded(sandbox))
		sandbox->forks.pressed_by = SET_MAX_CPU;
	else
		return false;
	return true;
}

void forks_forget_listener(struct sandbox *sandbox, int listener)
{
	struct forks *forks = &sandbox->forks;
	size_t kept = 0;

	for (size_t i = 0; i < forks->queue_count; i++)
		if (forks->queue[i].call.listener != listener)
			forks->queue[kept++] = forks->queue[i];
	forks->queue_count = kept;
}
