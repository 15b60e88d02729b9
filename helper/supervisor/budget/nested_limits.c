/* Holding a run inside the sandbox to its limits, on the figures of its members. */
#include "supervisor/budget/nested.h"

#include "supervisor/budget/backend.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/output/notice.h"

struct run_memory {
	int64_t used; /* exact after a walk, and otherwise an estimate */
	int64_t at_most, claimed;
	struct member *largest;
};

static int64_t size_of(const struct member *member)
{
	return member->memory + MAX(member->files_held, member->files_mapped);
}

/* A file in memory is the run's while one of its processes has it open or mapped. */
static struct run_memory add_up(const struct sandbox *sandbox, const struct nested_run *run)
{
	struct run_memory sum = { 0 };
	int64_t held = 0, mapped = 0;
	struct member *member;

	FOREACH_MEMBER_OF(member, sandbox, run) {
		sum.used += member->memory;
		sum.at_most += member->status.resident;
		sum.claimed += member->claim.bytes;
		held += member->files_held;
		mapped += member->files_mapped;
		if (!sum.largest || size_of(member) > size_of(sum.largest))
			sum.largest = member;
	}
	sum.used += MAX(held, mapped);
	sum.at_most += held + sandbox->memory.grown_unmapped;
	return sum;
}

bool nested_grant(struct sandbox *sandbox, const struct member *member, int64_t bytes)
{
	struct nested_run *run;
	struct member *each;

	FOREACH_RUN_OF(run, member) {
		int64_t cap = run->limits[SET_MAX_MEMORY];
		struct run_memory sum = add_up(sandbox, run);

		if (limit_covers(cap, sum.at_most + sum.claimed + bytes))
			continue;
		FOREACH_MEMBER_OF(each, sandbox, run)
			memory_sample(sandbox, each, 0);
		if (bytes <= cap && sandbox->memory.changed)
			sandbox->backend->measure(sandbox);
		sum = add_up(sandbox, run);
		if (sum.used + sum.claimed + bytes <= cap)
			continue;
		notice_run_limit(sandbox, run,
				 &(struct limit_hit){ .setting = SET_MAX_MEMORY,
						      .action = LIMIT_REFUSED,
						      .use = sum.used + sum.claimed,
						      .amount = bytes,
						      .pid = member->pid });
		return false;
	}
	return true;
}

/* As for the sandbox, nothing is killed except on exact figures. Returns the most that it uses. */
static int64_t limit_memory(struct sandbox *sandbox, struct nested_run *run)
{
	int64_t cap = run->limits[SET_MAX_MEMORY], *peak = &run->watch.totals.peak_memory;
	const struct memory *memory = &sandbox->memory;
	struct run_memory sum = add_up(sandbox, run);
	bool exact;

	if (!limit_covers(cap, sum.at_most) && memory->last_chance && memory->changed)
		sandbox->backend->measure(sandbox);
	else if (!limit_covers(cap, sum.at_most) ||
		 (run->watch.tallied && run->members > 1 && sum.used > *peak + *peak / PEAK_STEP))
		memory_refresh(sandbox);
	sum = add_up(sandbox, run);
	exact = !memory->changed || memory->measured_at >= sandbox->meter.polled;
	if (exact || run->members == 1)
		*peak = MAX(*peak, sum.used);
	if (!exact && !limit_covers(cap, sum.at_most))
		due_by(&sandbox->meter.due, clock_now() + MAX(SHORTEST_GAP, memory->measure_cost));
	for (; exact && sum.largest && !limit_covers(cap, sum.used); sum = add_up(sandbox, run)) {
		notice_run_limit(sandbox, run,
				 &(struct limit_hit){ .setting = SET_MAX_MEMORY,
						      .action = LIMIT_KILLED,
						      .use = sum.used,
						      .amount = size_of(sum.largest),
						      .pid = sum.largest->pid });
		member_kill(sum.largest);
		memory_part(sandbox, sum.largest);
	}
	return exact ? sum.used : sum.at_most;
}

/* There is an excess only where no fork can be refused. The list has the newest first. */
static void limit_processes(struct sandbox *sandbox, struct nested_run *run)
{
	int64_t living = 0, *peak = &run->watch.totals.peak_processes;
	struct member *member;

	FOREACH_MEMBER_OF(member, sandbox, run)
		living++;
	*peak = MAX(*peak, MAX(living, 1));
	FOREACH_MEMBER_OF(member, sandbox, run) {
		if (limit_covers(run->limits[SET_MAX_PROCESSES], living))
			break;
		if (member->pid == run->watch.command)
			continue;
		notice_run_limit(sandbox, run,
				 &(struct limit_hit){ .setting = SET_MAX_PROCESSES,
						      .action = LIMIT_KILLED,
						      .use = living--,
						      .pid = member->pid });
		member_kill(member);
	}
}

/* What the dead were charged while they lived shows again when they are waited for. */
static void charge(struct nested_run *run, int64_t ran, int64_t children)
{
	int64_t paid = MIN(children, run->prepaid);

	run->prepaid -= paid;
	run->watch.cpu += ran + children - paid;
}

void nested_charge(const struct member *member, int64_t ran, int64_t children)
{
	struct nested_run *run;

	FOREACH_RUN_OF(run, member)
		charge(run, ran, children);
	if (member->opened)
		charge(member->opened, 0, children);
}

/* Lets go of what its throttle holds, which can include a debugger outside the run. */
static void end_debt(struct sandbox *sandbox, struct nested_run *run)
{
	run->in_debt = false;
	/* This lets go of all, so the sandbox's own holds go first. Other runs renew theirs. */
	if (sandbox->backend->own_cgroup || !(sandbox->paused || sandbox->cpu.throttled))
		tracer_release(sandbox);
}

void nested_end(struct sandbox *sandbox, struct nested_run *run)
{
	struct member *member;

	run->ending = true;
	FOREACH_MEMBER_OF(member, sandbox, run)
		member_kill(member);
	if (run->in_debt)
		end_debt(sandbox, run);
	sandbox->meter.due = sandbox->forks.due = 0;
}

/* Returns the least CPU time that the run, or one of its processes, has left. */
static int64_t limit_cpu_time(struct sandbox *sandbox, struct nested_run *run)
{
	int64_t each = run->limits[SET_MAX_CPU_TIME], total = run->limits[SET_MAX_TOTAL_CPU_TIME];
	int64_t left = total == SETTING_OFF ? NEVER : total - run->watch.cpu;
	struct member *member;

	if (left <= 0) {
		notice_run_limit(sandbox, run,
				 &(struct limit_hit){ .setting = SET_MAX_TOTAL_CPU_TIME,
						      .action = LIMIT_STOPPED });
		nested_end(sandbox, run);
	}
	/* RLIMIT_CPU holds whole seconds, except for a report. */
	if (each == SETTING_OFF || !(clock_has_fraction(each) || run->watch.tallied))
		return left;
	FOREACH_MEMBER_OF(member, sandbox, run) {
		if (member->cpu < each) {
			left = MIN(left, each - member->cpu);
			continue;
		}
		notice_run_limit(sandbox, run,
				 &(struct limit_hit){ .setting = SET_MAX_CPU_TIME,
						      .action = LIMIT_KILLED,
						      .pid = member->pid });
		member_kill(member);
	}
	return left;
}

static void throttle(struct sandbox *sandbox, struct nested_run *run)
{
	struct cpu_terms terms = { .percent = run->limits[SET_MAX_CPU] };
	bool was_in_debt = run->in_debt;
	int64_t now = clock_now();
	struct member *member;

	run->balance = decide_balance(terms, run->balance, MIN(now - run->settled, 60 * SECOND),
				      run->watch.cpu - run->settled_cpu);
	run->settled = now;
	run->settled_cpu = run->watch.cpu;
	run->in_debt = decide_in_debt(terms, run->balance, was_in_debt);
	if (run->in_debt && !was_in_debt)
		notice_run_limit(
			sandbox, run,
			&(struct limit_hit){ .setting = SET_MAX_CPU, .action = LIMIT_THROTTLED });
	FOREACH_MEMBER_OF(member, sandbox, run) {
		if (was_in_debt)
			member->ran_in_debt = run->in_debt ? member->ran_in_debt + member->ran : 0;
		if (run->in_debt)
			tracer_hold(sandbox, member, false);
	}
	if (run->in_debt)
		due_by(&sandbox->meter.due, now + TOTALS_GAP);
	else if (was_in_debt)
		end_debt(sandbox, run);
}

int64_t nested_apply_limits(struct sandbox *sandbox, struct nested_run *run)
{
	struct pacing_facts facts = { .cores = sandbox->meter.cores,
				      .memory_cap = run->limits[SET_MAX_MEMORY],
				      .memory_used = limit_memory(sandbox, run),
				      .cpu_cap = run->limits[SET_MAX_CPU] };
	int64_t gap = MAX(limit_cpu_time(sandbox, run) / facts.cores, SHORTEST_GAP);

	limit_processes(sandbox, run);
	if (facts.cpu_cap != SETTING_OFF && !run->ending)
		throttle(sandbox, run);
	facts.balance = run->balance;
	facts.in_debt = run->in_debt;
	gap = MIN(gap, decide_gap(&facts, sandbox->meter.busy_threads));
	return run->watch.tallied ? MIN(gap, TOTALS_GAP) : gap;
}
