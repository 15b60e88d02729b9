/*
 * cpu_cores. The mask is in the caller's memory and could change after a check, so the call is
 * never let through: the supervisor makes it instead, with the other cores taken out.
 */
#include "supervisor/inputs/inputs.h"

#include "lib/base/caps.h"
#include "supervisor/budget/meter.h"

/* CAP_SYS_NICE is kept out of the effective set, except for this one call. */
static int set_affinity(pid_t tid, const cpu_set_t *cores)
{
	int errnum;

	if (caps_switch(CAP_SYS_NICE, true) < 0)
		return errno;
	errnum = sched_setaffinity(tid, sizeof(*cores), cores) < 0 ? errno : 0;
	return caps_switch(CAP_SYS_NICE, false) < 0 ? errno : errnum;
}

static int check_target(const struct sandbox *sandbox, pid_t target)
{
	struct tag tag;
	enum tag_reading reading = target > 0 ? tag_read(target, &tag) : TAG_UNREADABLE;

	if (reading == TAG_UNREADABLE)
		return ESRCH;
	return reading == TAG_ABSENT || tag.sandbox != sandbox->id ? EPERM : 0;
}

static int move(struct sandbox *sandbox, const struct login *login, const struct call *call)
{
	pid_t named = (pid_t)call->args[0];
	pid_t target = named ? member_named_thread(sandbox, call->tid, named) : call->tid;
	size_t size = MIN((uint32_t)call->args[1], sizeof(cpu_set_t));
	/* The number may mean a thread of a PID namespace further in. Then nobody moves. */
	bool unknown = target < 0 && named > 0 && sandbox->shared.fds[SHARED_INIT] < 0;
	cpu_set_t wanted;
	int errnum = unknown ? 0 : check_target(sandbox, target);

	if (errnum)
		return errnum;
	CPU_ZERO(&wanted);
	/* A caller that hides its memory, or a host without CAP_SYS_NICE: the thread stays put. */
	if (call_read(call, call->args[2], &wanted, size) != (ssize_t)size)
		return errno == EFAULT ? EFAULT : 0;
	CPU_AND(&wanted, &wanted, &login->cores);
	if (CPU_COUNT(&wanted) == 0)
		return EINVAL;
	errnum = unknown ? 0 : set_affinity(target, &wanted);
	return errnum == EPERM ? 0 : errnum;
}

/*
 * With fewer CPUs shown than there are, the numbers in the mask are not the host's. Taken at its
 * word, every sandbox's "CPU 0" would be the same core. So nothing moves.
 */
static int check_shown_cpus(const struct login *login, const struct call *call)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	if (call_read(call, call->args[2], &set, MIN((uint32_t)call->args[1], sizeof(set))) < 0)
		return EFAULT;
	for (uint32_t cpu = 0; cpu < MIN(login->view.num_cpus, CPU_SETSIZE); cpu++)
		if (CPU_ISSET(cpu, &set))
			return 0;
	return EINVAL;
}

void affinity_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	int errnum = login->view.traps & VIEW_TRAP_GETAFFINITY ? check_shown_cpus(login, call)
							       : move(sandbox, login, call);

	if (errnum)
		call_fail(call, errnum);
	else
		call_return(call, 0);
}
