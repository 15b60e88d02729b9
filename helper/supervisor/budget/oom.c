/* What the kernel killed for want of memory. It counts, but names nobody. */
#include "supervisor/budget/oom.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "supervisor/output/notice.h"

/* Linux 6.15. */
struct pidfd_exit {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t status;
};
#define PIDFD_GET_EXIT _IOWR(0xff, 11, struct pidfd_exit)
#define PIDFD_HAS_EXIT 8

int oom_died_of_sigkill(const struct member *member)
{
	struct pidfd_exit end = { .mask = PIDFD_HAS_EXIT };
	struct proc_status status;

	/* The signal shows from when it is sent until the parent has waited. */
	if (proc_status(member->pid, &status))
		return (status.pending_signals & SIGNAL_BIT(SIGKILL)) != 0;
	if (ioctl(member->pidfd, PIDFD_GET_EXIT, &end) < 0 || !(end.mask & PIDFD_HAS_EXIT))
		return -1;
	return WIFSIGNALED(end.status) && WTERMSIG(end.status) == SIGKILL;
}

bool oom_is_explained(const struct member *member)
{
	return member->dying || member->login->ending;
}

struct departure oom_departure(const struct member *member)
{
	struct departure one = { .pid = member->pid,
				 .size = member->last_size,
				 .time = clock_now() };

	memcpy(one.command, member->stat.command, sizeof(one.command));
	return one;
}

void rise_follow(struct rise *rise, int64_t count)
{
	if (count > rise->count)
		*rise = (struct rise){ count, clock_now() };
}

bool rise_is_recent(const struct rise *rise)
{
	return rise->at && clock_now() - rise->at < SAME_EVENT;
}

struct oom_cause oom_above(struct slice_limit slices, struct rise *seen)
{
	rise_follow(seen, slices.times);
	if (rise_is_recent(seen))
		return (struct oom_cause){ SCOPE_SLICE, .cap = slices.cap };
	return (struct oom_cause){ SCOPE_HOST,
				   .cap = (int64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() };
}

void oom_report(struct sandbox *sandbox, struct departure victim, struct oom_cause of)
{
	notice_limit(sandbox,
		     &(struct limit_hit){ .setting = SET_MAX_MEMORY,
					  .action = LIMIT_KILLED,
					  .scope = of.scope,
					  .cap = of.cap,
					  .pool = of.pool,
					  .by_kernel = true,
					  .use = of.use ? of.use
							: MAX(sandbox->memory.used, victim.size),
					  .amount = victim.size,
					  .pid = victim.pid,
					  .command = victim.pid ? victim.command : NULL });
}
