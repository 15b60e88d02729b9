/*
 * With a soft RLIMIT_DATA of 0, brk() fails and mmap() is held to the hard limit alone. So that is
 * what a process has from a refused mmap() until its malloc() has given up.
 */
#include "supervisor/budget/cgroup/cgroup.h"

#include <sys/resource.h>

#include "lib/base/caps.h"
#include "supervisor/budget/tracer.h"

#define GAP MSEC
/* Two ticks of the thread's CPU time are far more than malloc() takes. */
#define RUN_TIME (20 * MSEC)
#define LONGEST (2 * SECOND)

struct brk_limit {
	pid_t tid, process;
	rlim64_t soft;
	int64_t began, cpu, expires;
};

/* Sets the soft limit, with `only_zero` only where it is 0. Returns the old one, or 0. */
static rlim64_t exchange(const struct sandbox *sandbox, pid_t pid, rlim64_t soft, bool only_zero)
{
	struct rlimit64 old = { 0 };
	struct tag tag;

	if (!tag_get(pid, &tag) || tag.sandbox != sandbox->id ||
	    caps_switch(CAP_SYS_RESOURCE, true) < 0)
		return 0;
	if (prlimit64(pid, RLIMIT_DATA, NULL, &old) < 0 || (only_zero && old.rlim_cur != 0) ||
	    prlimit64(pid, RLIMIT_DATA, &(struct rlimit64){ MIN(soft, old.rlim_max), old.rlim_max },
		      NULL) < 0)
		old.rlim_cur = 0;
	return caps_switch(CAP_SYS_RESOURCE, false) < 0 ? 0 : old.rlim_cur;
}

/* False if the supervisor lacks the right. */
static bool set_limit(struct sandbox *sandbox, pid_t tid)
{
	struct brk_limits *limits = &cgroup.brk_limits;
	struct proc_status status;
	struct proc_stat stat;
	size_t at = 0;

	if (!proc_status(tid, &status) || !proc_thread_stat(tid, &stat))
		return false;
	while (at < limits->count && limits->all[at].process != status.process)
		at++;
	if (at == limits->count) {
		if (!ARRAY_GROW(limits->all, limits->count) ||
		    !(limits->all[at].soft = exchange(sandbox, status.process, 0, false)))
			return false;
		limits->all[at].process = status.process;
		limits->all[at].began = clock_now();
		limits->count++;
	}
	limits->all[at].tid = tid;
	limits->all[at].cpu = stat.cpu;
	limits->all[at].expires = clock_now() + LONGEST;
	due_by(&sandbox->memory.brk_due, clock_now() + GAP);
	return true;
}

void brk_limit_refuse(struct sandbox *sandbox, pid_t tid)
{
	if (!set_limit(sandbox, tid))
		tracer_refuse_brk(sandbox, tid);
}

static bool is_over(const struct brk_limit *limit)
{
	struct proc_stat stat;

	return clock_now() >= limit->expires || !proc_thread_stat(limit->tid, &stat) ||
	       (stat.state != 'R' && stat.state != 'D') || stat.cpu - limit->cpu >= RUN_TIME;
}

static void lift(struct sandbox *sandbox, const struct brk_limit *limit)
{
	const struct member *member;

	exchange(sandbox, limit->process, limit->soft, true);
	/* What it started meanwhile has inherited the limit. */
	members_sweep(sandbox);
	LIST_FOREACH(member, &sandbox->members.all, link) {
		bool limited = false;

		for (size_t i = 0; i < cgroup.brk_limits.count; i++)
			limited |= cgroup.brk_limits.all[i].process == member->pid;
		if (!limited && member->arrived >= limit->began)
			exchange(sandbox, member->pid, limit->soft, true);
	}
}

void brk_limit_expire(struct sandbox *sandbox)
{
	struct brk_limits *limits = &cgroup.brk_limits;

	for (size_t i = limits->count; i-- > 0;) {
		if (!is_over(&limits->all[i])) {
			due_by(&sandbox->memory.brk_due, clock_now() + GAP);
			continue;
		}
		lift(sandbox, &limits->all[i]);
		limits->all[i] = limits->all[--limits->count];
	}
	tracer_expire(sandbox);
}
