/* The kernel says who is about to call clone(), but not when the call is over. */
#include "supervisor/budget/grants.h"

/* A thread that never sleeps shows no sign of having left the call, except the CPU time it uses. */
#define PROBABLY_OVER (50 * MSEC)
#define SURELY_OVER (2 * SECOND)

bool grants_add(struct forks *forks, struct grant grant)
{
	if (!ARRAY_GROW(forks->grants, forks->grant_count))
		return false;
	grant.cpu = -1;
	grant.counted = true;
	forks->grants[forks->grant_count++] = grant;
	forks->counted_grants++;
	return true;
}

static void uncount(struct forks *forks, struct grant *grant)
{
	forks->counted_grants -= grant->counted;
	grant->counted = false;
}

bool grants_retire(struct forks *forks, pid_t tid)
{
	for (size_t i = 0; i < forks->grant_count; i++) {
		if (forks->grants[i].tid != tid)
			continue;
		uncount(forks, &forks->grants[i]);
		forks->grants[i] = forks->grants[--forks->grant_count];
		return true;
	}
	return false;
}

static bool is_over(struct forks *forks, struct grant *grant)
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
		uncount(forks, grant);
	return stat.cpu - grant->cpu >= SURELY_OVER;
}

void grants_expire(struct forks *forks)
{
	size_t kept = 0;

	for (size_t i = 0; i < forks->grant_count; i++) {
		if (is_over(forks, &forks->grants[i]))
			uncount(forks, &forks->grants[i]);
		else
			forks->grants[kept++] = forks->grants[i];
	}
	forks->grant_count = kept;
}
