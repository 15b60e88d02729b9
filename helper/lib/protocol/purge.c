/* Ending a sandbox that has lost its supervisor. */
#include "lib/protocol/purge.h"

#include <signal.h>

#include "lib/base/clock.h"
#include "lib/base/proc.h"
#include "lib/protocol/tag.h"

/* A process that forks and exits in a loop can slip past one pass through /proc, not several. */
#define CLEAN_PASSES 3
#define LONGEST_PURGE (3 * SECOND)

static int kill_tagged(uint32_t sandbox, uid_t owner)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	int count = 0;
	pid_t pid;

	while ((pid = proc_next_number(proc)) >= 0) {
		struct proc_status status;
		struct proc_stat stat;
		struct tag tag;
		bool dead;

		if (!tag_get(pid, &tag) || tag.sandbox != sandbox ||
		    (owner != 0 && (!proc_status(pid, &status) || status.uid != owner)))
			continue;
		/* Asked first: the kill may work at once. A zombie with threads still runs. */
		dead = proc_stat(pid, &stat) && stat.state == 'Z' && stat.threads <= 1;
		count += kill(pid, SIGKILL) == 0 && !dead;
	}
	return count;
}

int purge_sandbox(uint32_t sandbox, uid_t owner)
{
	const struct timespec pause = clock_timespec(2 * MSEC);
	int64_t deadline = clock_now() + LONGEST_PURGE;
	int most = 0;

	for (int clean = 0; clean < CLEAN_PASSES && clock_now() < deadline;) {
		int count = kill_tagged(sandbox, owner);

		clean = count ? 0 : clean + 1;
		most = MAX(most, count);
		(void)nanosleep(&pause, NULL);
	}
	return most;
}
