/* The kernel says who is about to call clone(), but not when the call is over. */
#include "supervisor/budget/forks.h"

/* A thread that never sleeps shows no sign of having left the call, except the CPU time it uses. */
#define PROBABLY_OVER (50 * MSEC)
#define SURELY_OVER (2 * SECOND)

bool pending_clones_add(struct pending_clones *clones, struct pending_clone pending)
{
	if (!ARRAY_GROW(clones->all, clones->count))
		return false;
	pending.cpu = -1;
	pending.counted = true;
	clones->all[clones->count++] = pending;
	clones->counted++;
	return true;
}

static void uncount(struct pending_clones *clones, struct pending_clone *pending)
{
	clones->counted -= pending->counted;
	pending->counted = false;
}

bool pending_clones_retire(struct pending_clones *clones, pid_t tid)
{
	for (size_t i = 0; i < clones->count; i++) {
		if (clones->all[i].tid != tid)
			continue;
		uncount(clones, &clones->all[i]);
		clones->all[i] = clones->all[--clones->count];
		return true;
	}
	return false;
}

static bool is_over(struct pending_clones *clones, struct pending_clone *pending)
{
	struct proc_stat stat;

	/* The file of a thread that has just ended can be empty. */
	errno = ESRCH;
	if (!proc_thread_stat(pending->tid, &stat))
		return proc_is_gone(errno);
	if (stat.state != 'R' && stat.state != 'D')
		return true;
	if (pending->cpu < 0)
		pending->cpu = stat.cpu;
	if (stat.cpu - pending->cpu >= PROBABLY_OVER)
		uncount(clones, pending);
	return stat.cpu - pending->cpu >= SURELY_OVER;
}

void pending_clones_expire(struct pending_clones *clones)
{
	size_t kept = 0;

	for (size_t i = 0; i < clones->count; i++) {
		if (is_over(clones, &clones->all[i]))
			uncount(clones, &clones->all[i]);
		else
			clones->all[kept++] = clones->all[i];
	}
	clones->count = kept;
}
