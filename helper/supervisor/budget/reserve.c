/*
 * Whoever has ended a fork bomb often starts it again from the same shell. That login must have
 * left the reserve by then, or the bomb would take the room of the next rescue.
 */
#include "supervisor/budget/reserve.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/protocol/log_value.h"
#include "supervisor/budget/cgroup.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/memory.h"
#include "supervisor/state/lookup.h"

static void move_members(struct sandbox *sandbox, const struct login *login, int64_t arrived_since)
{
	const struct member *member;

	/* A leader that has yet to be taken in is moved then. A dead member's pid may be another's.
	 */
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login == login && member->arrived >= arrived_since &&
		    (member->taken_in || !member->leader) && !pidfd_has_exited(member->pidfd) &&
		    cgroup_admit(sandbox, member->pid) < 0 && errno != ESRCH)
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
		forks_sweep(sandbox);
		move_members(sandbox, login, now);
		sandbox->forks.due = 0;
		log_system(LOG_INFO, "event=reserve user=%s login=%" PRIu32 " action=returned",
			   log_value(sandbox->user).text, login->id);
	}
}

bool reserve_wants_cpu(const struct sandbox *sandbox)
{
	const struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login->rescue && member->stat.state == 'R')
			return true;
	return false;
}
