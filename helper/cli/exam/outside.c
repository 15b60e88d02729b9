/* What of a candidate's is outside the walls that the policy gives them, or could start there. */
#include <string.h>

#include "cli/check/parts.h"
#include "cli/exam/exam.h"
#include "lib/base/clock.h"
#include "lib/base/identity.h"
#include "lib/base/text.h"
#include "lib/pam/jobs.h"

/* Longer than a refused login lasts, or the last process of a sandbox that is ending. */
#define SECOND_LOOK (500 * MSEC)
#define LINGER_FOLDER "/var/lib/systemd/linger"

struct look {
	const struct process_list *processes;
	uid_t system_uid;
};

struct outsiders {
	struct process_names names;
	char pids[FIX_SIZE - sizeof("kill -KILL")];
};

static bool is_running(const struct target *target)
{
	return target->state != TARGET_STOPPED && target->state != TARGET_DEAD;
}

/* A shared connection with no session has walls, and no process that is counted. */
static bool is_stale(const struct inventory *inventory, const struct target *target)
{
	const struct report *report = target->report;
	struct wall_digests digests;
	struct terms terms;
	struct error ignored;

	return report->stale_processes > 0 ||
	       (inventory_terms(inventory, target, &terms, &digests, &ignored) > 0 &&
		memcmp(&digests, &report->digests, sizeof(digests)) != 0);
}

/* Root's programs and ours take on a user's other ids for a while, and the broker for good. */
static bool belongs_to(const struct look *look, const struct process *process, uid_t uid)
{
	return process->uid == uid ||
	       (process->uid != 0 && process->uid != look->system_uid &&
		(process->effective_uid == uid || process->saved_uid == uid));
}

/* Outside a sandbox anyone can copy its tag, with `ulimit`. A run has a tag of its own. */
static bool is_inside(const struct look *look, const struct process *process,
		      const struct target *candidate)
{
	const struct process *init;

	if (!process->tagged || !is_running(candidate) ||
	    (candidate->report && process->tag.sandbox != candidate->report->sandbox))
		return false;
	init = process_list_find(look->processes, 1);
	return process->filters > (init ? init->filters : 0);
}

/* The broker runs `passwd` and `crontab` outside the walls, and nothing of the user's. */
static bool is_account_tool(const struct look *look, const struct process *process)
{
	const struct process *parent = process_list_find(look->processes, process->parent);

	return parent && parent->uid == look->system_uid;
}

static struct outsiders find_outsiders(const struct look *look, const struct target *candidate)
{
	struct outsiders found = { 0 };

	for (size_t i = 0; i < look->processes->count; i++) {
		const struct process *process = &look->processes->items[i];
		size_t used = strlen(found.pids);

		if (!belongs_to(look, process, candidate->account.uid) ||
		    is_inside(look, process, candidate) || is_account_tool(look, process))
			continue;
		process_names_add(&found.names, process);
		/* Half a number would be another process. */
		if (!text_format(found.pids + used, sizeof(found.pids) - used, " %d", process->pid))
			found.pids[used] = '\0';
	}
	return found;
}

/*
 * The first list is older than the sandboxes' reports, and the second is newer. So a sandbox that
 * begins or ends meanwhile, and a login on its way to a refusal, show in one of them at most.
 */
static int report_outsiders(struct check *check, const struct exam *exam, struct error *err)
{
	AUTO_PROCESS_LIST struct process_list later = { 0 };
	struct rights system;

	if (system_account_find(&system, err) < 0)
		return -1;
	FOR_EACH_TARGET(candidate, exam->candidates) {
		struct outsiders found =
			find_outsiders(&(struct look){ exam->processes, system.uid }, candidate);

		if (!found.names.count || candidate->account.uid == 0)
			continue;
		if (!later.count) {
			clock_pause(SECOND_LOOK);
			if (process_list_read(&later, err) < 0)
				return -1;
		}
		found = find_outsiders(&(struct look){ &later, system.uid }, candidate);
		check->report.account = candidate->account.name;
		if (found.names.count)
			finding_fix(
				add_problem(check,
					    "%s has %zu process%s outside the account's sandbox, "
					    "which the exam neither confines nor ends: %s",
					    candidate->account.name, found.names.count,
					    found.names.count == 1 ? "" : "es", found.names.text),
				"kill -KILL%s", found.pids);
	}
	return 0;
}

void outside_judge_processes(struct check *check, const struct exam *exam)
{
	struct check_report *report = &check->report;
	size_t problems = report->totals[LEVEL_PROBLEM];
	struct error err;
	int result;

	report->area = AREA_PROCESSES;
	FOR_EACH_TARGET(candidate, exam->candidates) {
		report->account = candidate->account.name;
		if (is_running(candidate) && !candidate->report)
			finding_fix(add_problem(check, "the running sandbox does not answer"),
				    "sandlock stop NAME");
		else if (candidate->report && is_stale(exam->candidates, candidate))
			finding_fix(add_problem(check,
						"a login or a job is behind older walls than the "
						"policy's"),
				    "sandlock stop --stale NAME");
	}
	result = report_outsiders(check, exam, &err);
	report->account = NULL;
	if (result < 0)
		add_problem(check, "%s", err.text);
	else if (report->totals[LEVEL_PROBLEM] == problems)
		add_ok(check, "no candidate has a process outside a sandbox or behind older walls");
}

static void judge_scheduler(struct check *check, enum scheduler scheduler,
			    const struct account *account)
{
	struct job_gap gap;
	char daemon[32];

	if (jobs_are_confined(&check->stacks, scheduler, check->conf, account, &gap))
		return;
	text_format(daemon, sizeof(daemon), "/usr/sbin/%s", gap.service);
	if (access(daemon, F_OK) == 0)
		finding_fix(add_problem(check,
					"the jobs of %s would run unconfined during the exam: %s",
					gap.service, gap.cause),
			    "%s", gap.fix);
}

/* A login ends a user manager that the module did not refuse, but a reboot starts it again. */
static void judge_lingering(struct check *check, const struct account *account)
{
	const struct stack *stack = stacks_find(&check->stacks, "systemd-user");
	char path[PATH_MAX];

	if (stack && !stack_our_line(stack) &&
	    text_format(path, sizeof(path), LINGER_FOLDER "/%s", account->name) &&
	    access(path, F_OK) == 0)
		finding_fix(
			add_problem(check,
				    "lingering services and timers would run unconfined during the "
				    "exam: %s lacks " MODULE_NAME,
				    stack->file),
			"loginctl disable-linger NAME");
}

void outside_judge_schedulers(struct check *check, const struct exam *exam)
{
	check->report.area = AREA_PAM;
	FOR_EACH_TARGET(candidate, exam->candidates) {
		const struct account *account = &candidate->account;

		check->report.account = account->name;
		judge_scheduler(check, SCHEDULER_CRON, account);
		judge_scheduler(check, SCHEDULER_AT, account);
		judge_lingering(check, account);
	}
	check->report.account = NULL;
}
