/*
 * Whoever has ended a fork bomb often starts it again from the same shell. That login must have
 * left the reserve by then, or the bomb would take the room of the next rescue.
 */
#include "supervisor/budget/forks.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/state/log_value.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/meter.h"

static bool memory_is_short(const struct sandbox *sandbox)
{
	int64_t cap = sandbox->budget.memory;

	return cap != SETTING_OFF && sandbox->memory.used > cap - MIN(RESERVE_MEMORY, cap / 2);
}

static bool was_just_refused(const struct sandbox *sandbox)
{
	return sandbox->forks.refused && clock_now() - sandbox->forks.refused < 2 * LONGEST_REST;
}

static bool is_half_free(int64_t cap, int64_t in_use)
{
	return limit_covers(cap, 2 * in_use) && !decide_crowded(cap, in_use + 1);
}

static bool forks_are_short(struct sandbox *sandbox)
{
	const struct member *most = NULL;

	meter_poll(sandbox);
	/* The count of a fork bomb wavers, so a refusal just now tells as much. */
	if (decide_crowded(sandbox->budget.processes, (int64_t)sandbox->members.count) ||
	    (sandbox->members.count > 0 && was_just_refused(sandbox)))
		sandbox->forks.full_limit = SET_MAX_PROCESSES;
	else if (decide_crowded(sandbox->terms.of[SET_MAX_TASKS],
				forks_count_tasks(sandbox, &most) + 1))
		sandbox->forks.full_limit = SET_MAX_TASKS;
	else if (sandbox->backend->load(sandbox).overloaded)
		sandbox->forks.full_limit = SET_MAX_CPU;
	else
		return false;
	return true;
}

bool reserve_is_needed(struct sandbox *sandbox)
{
	if (!LIST_EMPTY(&sandbox->logins) && forks_are_short(sandbox))
		return true;
	if (!memory_is_short(sandbox))
		return false;
	sandbox->forks.full_limit = SET_MAX_MEMORY;
	return true;
}

/* True if at least half of the room is free again, and the cores are not crowded. */
static bool forks_have_eased(struct sandbox *sandbox)
{
	const struct member *most = NULL;
	int64_t tasks = forks_count_tasks(sandbox, &most);

	if (!is_half_free(sandbox->budget.processes, (int64_t)sandbox->members.count) ||
	    !is_half_free(sandbox->terms.of[SET_MAX_TASKS], tasks))
		return false;
	if (!was_just_refused(sandbox)) {
		struct load load = sandbox->backend->load(sandbox);

		if (!load.overloaded && load.tasks <= tasks + RESERVE_PROCESSES)
			return true;
	}
	/* No event tells when these have passed. */
	due_by(&sandbox->meter.due, clock_now() + LONGEST_GAP);
	return false;
}

static void move_members(struct sandbox *sandbox, const struct login *login, int64_t arrived_since)
{
	const struct member *member;

	/* take_in() moves a leader that is still to come. A dead member's pid may be reused. */
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login == login && member->arrived >= arrived_since &&
		    (member->taken_in || !member->leader) && !pidfd_has_exited(member->pidfd) &&
		    sandbox->backend->place(sandbox, member->pid) < 0 && errno != ESRCH)
			log_system(LOG_ERR, "cannot move process %d out of the reserve: %s",
				   member->pid, strerror(errno));
}

void reserve_take_back(struct sandbox *sandbox)
{
	struct login *login;

	if (sandbox->meter.reserve_checked == sandbox->meter.polled)
		return;
	sandbox->meter.reserve_checked = sandbox->meter.polled;
	LIST_FOREACH(login, &sandbox->logins, link) {
		int64_t now = clock_now();

		if (!login->rescue || login->ending)
			continue;
		if (memory_is_short(sandbox) || !forks_have_eased(sandbox))
			return;
		login->rescue = false;
		move_members(sandbox, login, 0);
		/* What they forked before their turn came. */
		members_sweep(sandbox);
		move_members(sandbox, login, now);
		sandbox->forks.due = 0;
		log_system(LOG_INFO, "event=reserve user=%s login=%" PRIu32 " action=returned",
			   log_value(sandbox->user).text, login->id);
	}
}
