/* The back end for a sandbox without a cgroup. */
#include "supervisor/budget/metered/metered.h"

#include <fcntl.h>

#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/tracer.h"

struct metered_state metered;

/* Each poll reads the budget afresh. */
static int apply(struct sandbox *sandbox)
{
	pacing_wake(sandbox);
	return 0;
}

static void enforce(struct sandbox *sandbox)
{
	metered_memory_enforce(sandbox);
	metered_cpu_enforce(sandbox);
	forks_watch_tasks(sandbox);
}

static int64_t gap(const struct sandbox *sandbox, int threads)
{
	struct budget budget = sandbox->terms.of[SET_ENFORCE] ? sandbox->budget : BUDGET_UNLIMITED;
	struct pacing_facts facts = { .cores = sandbox->meter.cores,
				      .memory_cap = budget.memory,
				      .memory_used = memory_at_most(sandbox),
				      .cpu_cap = budget.cpu,
				      .balance = sandbox->cpu.balance,
				      .in_debt = sandbox->cpu.throttled };

	return decide_gap(&facts, threads);
}

static int64_t rest(struct sandbox *sandbox)
{
	bool capped = sandbox->budget.memory != SETTING_OFF || sandbox->budget.cpu != SETTING_OFF;

	/* No doorbell announces the end of a debt, or the child of a fork that is not trapped. */
	if (sandbox->cpu.throttled || (capped && sandbox->untracked_logins > 0))
		return gap(sandbox, 0);
	/* A further poll is also needed while the figures of memory are not yet exact. */
	return metered_memory_rest(sandbox) ? NEVER : gap(sandbox, 0);
}

/* Only a cgroup could keep a share of the cores for a rescue, and zombies take no room here. */
static struct load load(struct sandbox *sandbox)
{
	(void)sandbox;
	return (struct load){ 0 };
}

static void search(struct sandbox *sandbox)
{
	(void)search_pids(sandbox, -1, -1, NULL);
}

/* The sandbox's totals are the sums of the samples. Each member is sampled as it arrives. */
static void charge(struct sandbox *sandbox, struct login *login, int64_t time, int64_t bytes)
{
	login->watch.cpu += time;
	sandbox->cpu.total += time;
	metered.cpu_owed += time;
	sandbox->memory.used += bytes;
	sandbox->members.peak = MAX(sandbox->members.peak, sandbox->members.count);
}

/* The totals rest on these readings, so none may be left out. */
static bool would_block(struct sandbox *sandbox, const struct member *member,
			enum member_files files)
{
	(void)sandbox;
	(void)member;
	(void)files;
	return false;
}

/* The members have nothing in common that they could be moved into, pinned by or killed by. */
static int place(struct sandbox *sandbox, pid_t pid)
{
	(void)sandbox;
	(void)pid;
	return 0;
}

static void enclose_run(struct sandbox *sandbox, struct nested_run *run,
			const struct member *command)
{
	(void)sandbox;
	(void)run;
	(void)command;
}

static void release_run(struct nested_run *run)
{
	(void)run;
}

static int pin(const cpu_set_t *cores)
{
	(void)cores;
	return 0;
}

static void kill_nothing(void)
{
}

static void close_backend(void)
{
	fd_close(&metered.last_pid_fd);
	free(take_ptr(metered.forks.clones.all));
	free(take_ptr(metered.forks.queue));
}

static const struct backend backend = {
	.apply = apply,
	.enforce = enforce,
	.gap = gap,
	.rest = rest,
	.load = load,
	.sweep = metered_forks_sweep,
	.search = search,
	.charge = charge,
	.departed = metered_oom_departed,
	.would_block = would_block,
	.has_room = metered_forks_have_room,
	.place = place,
	.request_clone = metered_forks_request,
	.forget_calls = metered_forks_forget,
	.settle = metered_forks_settle,
	.measure = metered_memory_measure,
	.fits = metered_memory_fits,
	.refuse_brk = tracer_refuse_brk,
	.expire_brk = tracer_expire,
	.enclose_run = enclose_run,
	.release_run = release_run,
	.pin = pin,
	.pause = metered_cpu_pause,
	.kill = kill_nothing,
	.close = close_backend,
};

void metered_begin(struct sandbox *sandbox)
{
	sandbox->backend = &backend;
	/* Without this file every search lists /proc, which is only slower. */
	metered = (struct metered_state){ .last_pid_fd = open("/proc/sys/kernel/ns_last_pid",
							      O_RDONLY | O_CLOEXEC) };
}
