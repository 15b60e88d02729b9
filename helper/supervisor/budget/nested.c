/*
 * Who belongs to which run. A run is the descendants of its front, the `sandlock run` that opened
 * it. The front is a subreaper, so neither setsid() nor a double fork leads out, and the run ends
 * if the front dies.
 */
#include "supervisor/budget/nested.h"

#include "lib/base/log.h"
#include "supervisor/budget/backend.h"
#include "supervisor/output/run_report.h"

/* Parents are read while they change, so the walk needs a bound. */
#define MAX_DEPTH 4096
/* How long a run that has lost its front waits for more of its orphans to be found. */
#define ORPHAN_TIME (250 * MSEC)
/* The child of a fork that is not trapped rings no doorbell. */
#define RESTING_GAP (25 * MSEC)

int nested_open(struct sandbox *sandbox, struct member *front, int *socket)
{
	struct nested_run *run = malloc(sizeof(*run));

	if (!run)
		return -1;
	*run = (struct nested_run){ .outer = front->run,
				    .front = front,
				    .login = front->login->id,
				    .id = ++sandbox->nested.last_id,
				    .socket = take_fd(socket),
				    .cgroup = -1 };
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		run->limits[id] = SETTING_OFF;
	front->opened = run;
	if (run->outer)
		run->outer->inner_runs++;
	LIST_INSERT_HEAD(&sandbox->nested.runs, run, link);
	sandbox->nested.count++;
	return 0;
}

void nested_close(struct sandbox *sandbox, struct nested_run *run, int64_t cpu)
{
	struct limit_hit hit = { .setting = SET_MAX_TOTAL_CPU_TIME,
				 .action = LIMIT_KILLED,
				 .pid = run->watch.command };

	run->watch.totals.cpu = MAX(run->watch.cpu, cpu);
	/* It may have ended by itself before the meter looked. */
	if (!limit_covers(run->limits[hit.setting], run->watch.totals.cpu))
		run_report_nested_limit(sandbox, run, &hit);
	if (messages_send(run->socket, WIRE_TOTALS, &run->watch.totals, 0) < 0)
		log_debug("a run left before it had its totals");
	fd_close(&run->socket);
	nested_end(sandbox, run);
}

/* It has no member above it. A front that dies leaves such ones, with the mark of a nested run. */
static struct nested_run *run_of_orphan(const struct sandbox *sandbox, const struct member *member)
{
	struct nested_run *run;

	LIST_FOREACH(run, &sandbox->nested.runs, link)
		if (run->login == member->login->id &&
		    (run->front ? pidfd_has_exited(run->front->pidfd) : run->awaits_orphans > 0))
			return tag_is_nested(member->pid) ? run : NULL;
	return NULL;
}

static struct nested_run *find_run(const struct sandbox *sandbox, const struct member *member)
{
	struct proc_stat stat = member->stat;

	for (int depth = 0; depth < MAX_DEPTH && stat.parent > 0; depth++) {
		const struct member *parent = member_find(sandbox, stat.parent);

		if (parent)
			return parent->opened ? parent->opened : parent->run;
		/* An ancestor that has gone has passed its children on, so start again. */
		if (!proc_stat_nowait(stat.parent, &stat) && !proc_stat_nowait(member->pid, &stat))
			break;
	}
	return run_of_orphan(sandbox, member);
}

void nested_arrive(struct sandbox *sandbox, struct member *member)
{
	struct nested_run *run;

	if (LIST_EMPTY(&sandbox->nested.runs))
		return;
	member->run = find_run(sandbox, member);
	FOREACH_RUN_OF(run, member) {
		run->members++;
		if (run->awaits_orphans)
			run->awaits_orphans = clock_now() + ORPHAN_TIME;
		if (run->ending)
			member_kill(member);
	}
}

void nested_part(struct sandbox *sandbox, struct member *member)
{
	struct nested_run *run;

	FOREACH_RUN_OF(run, member) {
		run->members--;
		run->watch.finished |= member->pid == run->watch.command;
	}
	run = member->opened;
	if (!run)
		return;
	run->front = NULL;
	if (run->socket >= 0 || run->members > 0)
		run->awaits_orphans = clock_now() + ORPHAN_TIME;
	fd_close(&run->socket);
	nested_end(sandbox, run);
}

static void free_run(struct sandbox *sandbox, struct nested_run *run)
{
	sandbox->backend->release_run(run);
	if (run->outer)
		run->outer->inner_runs--;
	LIST_REMOVE(run, link);
	sandbox->nested.count--;
	free(run);
}

void nested_enforce(struct sandbox *sandbox)
{
	bool untrapped = sandbox->backend->own_cgroup || sandbox->untracked_logins > 0;
	struct nested_run *run;

	sandbox->nested.gap = NEVER;
	LIST_FOREACH_SAFE(run, &sandbox->nested.runs, link) {
		if (!run->front && run->members == 0 && run->inner_runs == 0 &&
		    clock_now() >= run->awaits_orphans) {
			free_run(sandbox, run);
			continue;
		}
		if (run->watch.command && !run->ending)
			due_by(&sandbox->nested.gap, nested_apply_limits(sandbox, run));
		if (untrapped || run->ending)
			due_by(&sandbox->meter.due, clock_now() + RESTING_GAP);
	}
}
