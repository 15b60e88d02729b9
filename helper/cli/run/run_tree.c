/* Ending the descendants of a nested run. As their subreaper, this process keeps them all below it.
 */
#include <sys/wait.h>

#include "cli/run/run.h"
#include "lib/base/clock.h"
#include "lib/base/proc.h"

#define STEP (5 * MSEC)
#define KILL_TIME (5 * SECOND)
/* The chain is read while it changes, so it needs a bound. */
#define MAX_DEPTH 4096

static bool is_descendant(pid_t pid)
{
	struct proc_stat stat = { .parent = pid };
	pid_t self = getpid();

	for (int depth = 0; depth < MAX_DEPTH && stat.parent > 1 && proc_stat(stat.parent, &stat);
	     depth++)
		if (stat.parent == self)
			return true;
	return false;
}

static void signal_descendants(int signal)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	pid_t pid;

	while ((pid = proc_next_number(proc)) >= 0)
		if (is_descendant(pid))
			(void)kill(pid, signal);
}

static bool has_children(void)
{
	pid_t pid;

	do
		pid = waitpid(-1, NULL, WNOHANG | __WALL);
	while (pid > 0);
	return pid == 0;
}

void run_end_tree(int64_t grace_seconds)
{
	const struct timespec step = clock_timespec(STEP);
	int64_t kill_at = clock_after(clock_now(), MAX(grace_seconds, 0));

	if (!has_children())
		return;
	signal_descendants(SIGHUP);
	signal_descendants(SIGTERM);
	signal_descendants(SIGCONT);
	while (has_children() && clock_now() - KILL_TIME < kill_at) {
		if (clock_now() >= kill_at)
			signal_descendants(SIGKILL);
		(void)nanosleep(&step, NULL);
	}
}
