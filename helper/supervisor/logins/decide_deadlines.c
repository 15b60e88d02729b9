/* The decisions about logins, deadlines and idleness. */
#include "supervisor/logins/decide_deadlines.h"

/* Keep-alives, status lines and polling loops stay below these. */
#define BUSY_CPU_PERCENT 5
#define BUSY_BYTES_PER_SECOND KIB
#define BUSY_BYTES_AT_LEAST (4 * KIB)

#define IDLE_LOOKS 8
#define SHORTEST_IDLE_GAP (250 * MSEC)
#define LONGEST_IDLE_GAP (300 * SECOND)

bool decide_logins_full(int64_t max_logins, size_t open)
{
	return max_logins != SETTING_OFF && (int64_t)open >= max_logins;
}

const char *decide_run_mismatch(const struct terms *terms, struct budget budget, int64_t age,
				const struct terms *asked)
{
	int64_t retires = clock_add(0, terms->of[SET_MAX_LIFETIME]);

	if (terms->walls != asked->walls)
		return "has other walls";
	if (!limit_covers(budget.memory, asked->of[SET_MAX_MEMORY]) ||
	    !limit_covers(budget.processes, asked->of[SET_MAX_PROCESSES]) ||
	    !limit_covers(budget.cpu, asked->of[SET_MAX_CPU]))
		return "has less capacity";
	if (!limit_covers(asked->of[SET_IDLE_TIMEOUT], terms->of[SET_IDLE_TIMEOUT]) ||
	    !limit_covers(asked->of[SET_NOT_AFTER], terms->of[SET_NOT_AFTER]) ||
	    retires > clock_add(age, asked->of[SET_MAX_LIFETIME]))
		return "has later deadlines";
	return retires <= age ? "is past its max_lifetime" : NULL;
}

enum shared_session decide_shared_session(const struct terms *terms, uint64_t walls, size_t open)
{
	if (terms->deny_login)
		return SHARED_DENIED;
	if (walls != terms->walls && terms->walls != WALLS_NONE)
		return SHARED_OLD_WALLS;
	return decide_logins_full(terms->of[SET_MAX_LOGINS], open) ? SHARED_FULL : SHARED_ADMIT;
}

bool decide_final_ends(int64_t settled, int64_t since, bool older, bool other_walls)
{
	return settled ? since > settled && older && other_walls : older || other_walls;
}

struct countdown decide_countdown(int64_t now, int64_t deadline, int64_t length, bool warn)
{
	int64_t warn_at;

	if (deadline == NEVER)
		return (struct countdown){ STAGE_FAR, NEVER };
	if (now >= deadline)
		return (struct countdown){ STAGE_DUE, NEVER };
	if (!warn)
		return (struct countdown){ STAGE_FAR, deadline };
	warn_at = deadline - MIN(MAX(length, 0) / 4, LONGEST_WARNING);
	return now < warn_at ? (struct countdown){ STAGE_FAR, warn_at }
			     : (struct countdown){ STAGE_WARN, deadline };
}

bool decide_active(const struct activity *activity)
{
	int64_t busy_bytes = activity->elapsed / SECOND * BUSY_BYTES_PER_SECOND;

	/* A throttled job gets less than its cap, however hard it works. */
	return activity->terminal || activity->paused || activity->throttled ||
	       activity->bytes >= MAX(BUSY_BYTES_AT_LEAST, busy_bytes) ||
	       activity->cpu >= activity->elapsed / 100 * BUSY_CPU_PERCENT;
}

int64_t decide_idle_gap(int64_t timeout)
{
	return MIN(MAX(timeout / IDLE_LOOKS, SHORTEST_IDLE_GAP), LONGEST_IDLE_GAP);
}
