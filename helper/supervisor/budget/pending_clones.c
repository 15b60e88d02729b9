/* The kernel says who is about to call clone(), but not when the call is over. */
#include "supervisor/budget/forks.h"

/* A thread that never sleeps shows no sign of having left the call, except the CPU time it uses. */
#define PROBABLY_OVER (50 * MSEC)
#define SURELY_OVER (2 * SECOND)

bool grants_add(struct grants *grants, struct grant grant)
{
	if (!ARRAY_GROW(grants->all, grants->count))
		return false;
	grant.cpu = -1;
	grant.counted = true;
	grants->all[grants->count++] = grant;
	grants->counted++;
	return true;
}

static void uncount(struct grants *grants, struct grant *grant)
{
	grants->counted -= grant->counted;
	grant->counted = false;
}

bool grants_retire(struct grants *grants, pid_t tid)
{
	for (size_t i = 0; i < grants->count; i++) {
		if (grants->all[i].tid != tid)
			continue;
		uncount(grants, &grants->all[i]);
		grants->all[i] = grants->all[--grants->count];
		return true;
	}
	return false;
}

static bool is_over(struct grants *grants, struct grant *grant)
{
	struct proc_stat stat;

	/* Being short of memory or descriptors is no sign that the thread has gone. */
	errno = 0;
	if (!proc_thread_stat(grant->tid, &stat))
		return errno != ENOMEM && errno != EMFILE && errno != ENFILE;
	if (stat.state != 'R' && stat.state != 'D')
		return true;
	if (grant->cpu < 0)
		grant->cpu = stat.cpu;
	if (stat.cpu - grant->cpu >= PROBABLY_OVER)
		uncount(grants, grant);
	return stat.cpu - grant->cpu >= SURELY_OVER;
}

void grants_expire(struct grants *grants)
{
	size_t kept = 0;

	for (size_t i = 0; i < grants->count; i++) {
		if (is_over(grants, &grants->all[i]))
			uncount(grants, &grants->all[i]);
		else
			grants->all[kept++] = grants->all[i];
	}
	grants->count = kept;
}
