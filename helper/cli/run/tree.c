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

static bool has_children(struct run *run)
{
	for (;;) {
		siginfo_t info = { 0 };

		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | __WALL) < 0)
			return false;
		if (info.si_pid == 0)
			return true;
		if (info.si_pid == run->pid)
			run->end.command = (struct child_event){ info.si_code, info.si_status };
	}
}

int64_t run_children_cpu(int64_t *peak_memory)
{
	struct rusage usage = { 0 };

	(void)getrusage(RUSAGE_CHILDREN, &usage);
	if (peak_memory)
		*peak_memory = MAX(*peak_memory, usage.ru_maxrss * KIB);
	return clock_of_timeval(usage.ru_utime) + clock_of_timeval(usage.ru_stime);
}

void run_end_tree(struct run *run, int64_t kill_at)
{
	if (!has_children(run))
		return;
	signal_descendants(SIGHUP);
	signal_descendants(SIGTERM);
	signal_descendants(SIGCONT);
	while (has_children(run) && clock_now() - KILL_TIME < kill_at) {
		if (clock_now() >= kill_at)
			signal_descendants(SIGKILL);
		clock_pause(STEP);
	}
}
