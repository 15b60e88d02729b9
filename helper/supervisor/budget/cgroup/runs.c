/*
 * max_processes of a run inside the sandbox. No fork is trapped here, so the run gets a cgroup
 * beneath "main". That is a threaded one, which has only the pids controller: so "main" can go on
 * holding processes, and counts and lists the run's as before.
 */
#include "supervisor/budget/cgroup/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/run_report.h"

static struct short_text name_of(const struct nested_run *run)
{
	struct short_text name;

	text_format(name.text, sizeof(name.text), "run-%" PRIu32, run->id);
	return name;
}

static int open_parent(const struct nested_run *run)
{
	while ((run = run->outer))
		if (run->cgroup >= 0)
			return openat(run->cgroup, ".", O_PATH | O_CLOEXEC);
	return openat(cgroup.files.fds[CGROUP_WORK], CGROUP_MAIN, O_PATH | O_CLOEXEC);
}

void cgroup_run_release(struct nested_run *run)
{
	AUTO_CLOSE int parent = run->cgroup < 0 ? -1 : open_parent(run);

	if (run->cgroup >= 0 && purge_remove_cgroup(parent, name_of(run).text) < 0)
		log_debug("cannot remove the cgroup of a run: %s", strerror(errno));
	fd_close(&run->cgroup);
}

/* Without its cgroup, a run's processes are counted at each poll, and an excess is killed. */
void cgroup_run_enclose(struct sandbox *sandbox, struct nested_run *run,
			const struct member *command)
{
	AUTO_CLOSE int parent = open_parent(run);

	if (command->login->rescue ||
	    (run->limits[SET_MAX_PROCESSES] == SETTING_OFF && !run->watch.tallied))
		return;
	if (mkdirat(parent, name_of(run).text, 0755) < 0 ||
	    (run->cgroup = openat(parent, name_of(run).text, O_PATH | O_CLOEXEC)) < 0 ||
	    fd_write_file(run->cgroup, "cgroup.type", "threaded") < 0 ||
	    fd_write_file(parent, "cgroup.subtree_control", "+pids") < 0 ||
	    fd_write_file(run->cgroup, "cgroup.procs", "%d", command->pid) < 0) {
		log_system(LOG_WARNING, "cannot give a run of %s its cgroup: %s", sandbox->user,
			   strerror(errno));
		cgroup_run_release(run);
	}
	cgroup_runs_apply(sandbox);
}

void cgroup_runs_apply(struct sandbox *sandbox)
{
	const struct member *member;
	struct nested_run *run;

	LIST_FOREACH(run, &sandbox->nested.runs, link) {
		int64_t cap = run->limits[SET_MAX_PROCESSES], threads = 0;

		if (run->cgroup < 0)
			continue;
		LIST_FOREACH(member, &sandbox->members.all, link)
			threads += member_is_in(member, run) ? member->threads : 0;
		run->had_threads |= threads > 0;
		cap = cap == SETTING_OFF ? MOST_TASKS : MIN(cap + threads, MOST_TASKS);
		if (run->ending)
			cap = 0;
		/* Inverted, so that 0 stands for none. If it fails, the next poll tries again. */
		if (run->pids_max != ~cap &&
		    fd_write_file(run->cgroup, "pids.max", "%" PRId64, cap) == 0)
			run->pids_max = ~cap;
	}
}

int64_t cgroup_refusals(int folder, const char *child)
{
	struct cgroup_text events;
	struct stat status;
	char path[48];

	/* From Linux 6.11 pids.events includes what the limits further down refused. */
	text_format(path, sizeof(path), "%s/pids.events.local", child);
	if (fstatat(folder, path, &status, 0) < 0)
		*strrchr(path, '.') = '\0';
	(void)cgroup_text_read(folder, path, &events);
	return cgroup_figure(&events, "max");
}

void cgroup_runs_follow(struct sandbox *sandbox, bool refused_above)
{
	struct limit_hit hit = { .setting = SET_MAX_PROCESSES, .action = LIMIT_REFUSED };
	struct nested_run *run;

	LIST_FOREACH(run, &sandbox->nested.runs, link) {
		int64_t *reported = &run->watch.totals.peak_processes, refusals, peak;
		struct cgroup_text text;
		bool grew = run->grew;

		if (run->cgroup < 0 || run->ending)
			continue;
		refusals = cgroup_refusals(run->cgroup, ".") - run->refusals;
		run->refusals += MAX(refusals, 0);
		(void)cgroup_text_read(run->cgroup, "pids.peak", &text);
		peak = cgroup_figure(&text, NULL);
		run->grew = peak > MAX(run->pids_peak, 1);
		run->pids_peak = peak;
		if (!run->had_threads)
			*reported = MAX(*reported, peak);
		hit.use = run->limits[SET_MAX_PROCESSES];
		/* Before Linux 6.11 a refusal is counted here, whichever limit made it. */
		if (refusals > 0 && hit.use != SETTING_OFF &&
		    limit_covers(sandbox->budget.processes, hit.use + 1)) {
			notice_run_limit(sandbox, run, &hit);
			continue;
		}
		cgroup.refusals_in_runs += MAX(refusals, 0);
		/* Later kernels do not say whose fork it was, but even a refused one raises the
		 * peak. */
		if (refusals > 0 || (refused_above && (grew || run->grew)))
			run_report_nested_limit(sandbox, run, &hit);
	}
}
