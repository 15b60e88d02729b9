/*
 * What a run inside the sandbox asks. This is a trust boundary: any member can call, but it can
 * only put limits on its own future descendants.
 */
#include "supervisor/inputs/inputs.h"

#include <sys/socket.h>

#include "lib/sandbox/nested.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/follow.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/nested.h"

/* Each costs a search, and in a cgroup a move, during which every fork on the host waits. */
#define OPENING_RATE ((struct rate_limit){ NESTED_MAX_RUNS, 10 * MSEC })

static int64_t number_of(const struct call *call)
{
	return (int64_t)(call->args[3] << 32 | (uint32_t)call->args[2]);
}

/* These return 0, or the errno of the refusal. */

/* Runs in runs are counted apart, so that a submission cannot use up its marker's. */
static int admit_run(struct sandbox *sandbox, const struct member *front)
{
	bool inner = front->run != NULL;
	const struct nested_run *run;
	size_t count = 0, depth = 0;
	int64_t denied;

	FOREACH_RUN_OF(run, front)
		depth++;
	if (depth >= NESTED_MAX_DEPTH)
		return ELOOP;
	LIST_FOREACH(run, &sandbox->nested.runs, link)
		count += (run->outer != NULL) == inner;
	if (count >= NESTED_MAX_RUNS)
		return EUSERS;
	return rate_allows(&sandbox->nested.openings[inner], OPENING_RATE, &denied) ? 0 : EAGAIN;
}

static int open_run(struct sandbox *sandbox, struct member *front, const struct call *call)
{
	int refusal = front->opened ? EEXIST : admit_run(sandbox, front);
	AUTO_CLOSE int ours = -1;
	AUTO_CLOSE int theirs = -1;
	pid_t pid = front->pid;

	if (refusal)
		return refusal;
	/* The children that it has already stay outside. */
	members_sweep(sandbox);
	front = member_find(sandbox, pid);
	if (!front)
		return ESRCH;
	/* The children that it has waited for so far are not the run's. */
	sample_member(sandbox, front, clock_now());
	cpu_sample(sandbox, front);
	/* Nothing can be sent to us, so there is nothing to parse, and closing cannot wait. */
	if (message_pair(&ours, &theirs) < 0 || shutdown(ours, SHUT_RD) < 0 ||
	    !events_can_keep(sandbox, theirs) || nested_open(sandbox, front, &ours) < 0)
		return errno;
	front->opened->watch.tallied = call->args[1];
	call_return_fd(call, theirs, true);
	return 0;
}

static int set_limit(const struct sandbox *sandbox, struct nested_run *run, const struct call *call)
{
	int64_t limit = number_of(call);
	enum setting_id id;

	if (call->args[1] >= ARRAY_SIZE(nested_settings))
		return ENOSYS;
	id = nested_settings[call->args[1]];
	if (!run || run->watch.command || run->limits[id] != SETTING_OFF || limit <= 0)
		return EINVAL;
	if (id == SET_MAX_CPU && !sandbox->can_throttle)
		return EOPNOTSUPP;
	run->limits[id] = MIN(limit, id == SET_MAX_CPU ? LARGEST_CPU : LARGEST_MEMORY);
	return 0;
}

static int enter_run(struct sandbox *sandbox, const struct member *command)
{
	const struct watch *around = member_report(command);
	struct nested_run *run = command->run;

	if (!run || run->watch.command || run->ending)
		return EINVAL;
	/* It has inherited the tracing and the rlimits of a reported run around it. */
	if (around) {
		run->watch.followed = around->followed;
		run->watch.max_file_size = around->max_file_size;
		run->watch.max_stack = around->max_stack;
	}
	if (run->limits[SET_MAX_FILE_SIZE] != SETTING_OFF)
		run->watch.max_file_size = run->limits[SET_MAX_FILE_SIZE];
	if (run->limits[SET_MAX_STACK] != SETTING_OFF)
		run->watch.max_stack = run->limits[SET_MAX_STACK];
	run->watch.command = command->pid;
	if (run->watch.tallied)
		follow_begin(&run->watch, command->pid);
	sandbox->backend->enclose_run(sandbox, run, command);
	sandbox->meter.due = 0;
	return 0;
}

static int close_run(struct sandbox *sandbox, const struct member *front, int64_t cpu)
{
	pid_t pid = front->pid;

	if (!front->opened || front->opened->socket < 0)
		return EINVAL;
	/* For the last figures. It may find the front dead. */
	meter_poll(sandbox);
	front = member_find(sandbox, pid);
	if (front && front->opened)
		nested_close(sandbox, front->opened, cpu);
	return 0;
}

void nested_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct member *member = member_of_thread(sandbox, login, call->tid);
	uint64_t request = call->args[0];
	int refusal = ENOSYS;

	/* If the caller still waits, its number has not passed to another process. */
	if (!member || !call_is_waiting(call))
		refusal = ESRCH;
	else if (request == NESTED_OPEN)
		refusal = open_run(sandbox, member, call);
	else if (request == NESTED_LIMIT)
		refusal = set_limit(sandbox, member->opened, call);
	else if (request == NESTED_ENTER)
		refusal = enter_run(sandbox, member);
	else if (request == NESTED_CLOSE)
		refusal = close_run(sandbox, member, number_of(call));
	if (refusal)
		call_fail(call, refusal);
	else if (request != NESTED_OPEN)
		call_return(call, 0);
}
