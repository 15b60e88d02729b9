/* The budget in force. */
#include "supervisor/logins/logins.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/state/overrides.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/run_report.h"

void limits_apply(struct sandbox *sandbox)
{
	struct budget restricted = overrides_budget(&sandbox->account.overrides, clock_unix());
	struct budget budget = budget_lower(terms_budget(&sandbox->terms),
					    budget_lower(sandbox->narrowed, restricted));

	sandbox->account.restricted = restricted;
	budget.memory = MIN(budget.memory, LARGEST_MEMORY);
	budget.cpu = MIN(budget.cpu, LARGEST_CPU);
	if (!budget_equal(budget, sandbox->budget)) {
		sandbox->budget = budget;
		sandbox->memory.changed = true;
		/* At once, so that whoever asked sees the new figures. */
		meter_poll(sandbox);
		sandbox->forks.due = 0;
	}
	if (sandbox->backend->apply(sandbox) == 0)
		return;
	notice_log(sandbox, LOG_ERR, "failure", "reason=cgroup error=%s",
		   log_value(strerror(errno)).text);
	ending_begin_all(sandbox, "failure", "its limits cannot be set");
}

bool limits_restrict(struct sandbox *sandbox, struct budget wanted)
{
	struct budget before = sandbox->budget;

	sandbox->narrowed = budget_lower(sandbox->narrowed, wanted);
	limits_apply(sandbox);
	return !budget_equal(before, sandbox->budget);
}

void limits_set_terms(struct sandbox *sandbox, const struct terms *terms)
{
	/* What is over its cap already, or behind old walls, may be asleep and ring no doorbell. */
	if (terms->of[SET_ENFORCE] && sandbox->members.count > 0 &&
	    (!sandbox->terms.of[SET_ENFORCE] || terms->walls != sandbox->terms.walls))
		pacing_wake(sandbox);
	sandbox->terms = *terms;
	sandbox->account.deadline =
		overrides_deadline_in(sandbox->account.phase, terms->of[SET_NOT_AFTER]);
	sandbox->terms.of[SET_NOT_AFTER] = overrides_deadline(
		&sandbox->account.overrides, sandbox->account.timeline, sandbox->account.deadline);
	sandbox->deadlines.due = 0;
	limits_apply(sandbox);
}

void limits_set_timeouts(struct sandbox *sandbox)
{
	struct login *login;

	LIST_FOREACH(login, &sandbox->logins, link) {
		login->timeout = sandbox->terms.of[SET_TIMEOUT];
		run_report_set_terms(login, &sandbox->terms);
	}
}

static struct short_text show_limit(enum setting_id setting, int64_t value)
{
	struct short_text out;

	if (setting == SET_MAX_MEMORY)
		return text_size(value);
	text_format(out.text, sizeof(out.text), "%" PRId64, value);
	return out;
}

static int check_limit(enum setting_id setting, int64_t wanted, int64_t current, int64_t use,
		       struct error *err)
{
	if (wanted == SETTING_OFF)
		return 0;
	if (wanted <= 0)
		return fail(err, "%s must be above 0", setting_name(setting));
	if (!limit_covers(current, wanted))
		return fail(err, "%s is %s already, and restrict never raises a limit",
			    setting_name(setting), show_limit(setting, current).text);
	if (wanted < use)
		return fail(err, "%s of %s is below the %s in use; add --force to set it anyway",
			    setting_name(setting), show_limit(setting, wanted).text,
			    show_limit(setting, use).text);
	return 0;
}

int limits_check_restriction(struct sandbox *sandbox, const struct restrict_request *request,
			     struct budget current, struct error *err)
{
	const struct budget *wanted = &request->budget;

	meter_poll(sandbox);
	memory_refresh(sandbox);
	if (wanted->processes != SETTING_OFF && sandbox->untracked_logins > 0)
		return fail(err,
			    "max_processes cannot be set: this sandbox began with no budget, so "
			    "its forks are not counted");
	if (wanted->cpu != SETTING_OFF && !sandbox->can_throttle)
		return fail(err, "this host cannot enforce max_cpu: it lacks CAP_SYS_PTRACE");
	if (check_limit(SET_MAX_MEMORY, wanted->memory, current.memory,
			request->force ? 0 : sandbox->memory.used, err) < 0 ||
	    check_limit(SET_MAX_PROCESSES, wanted->processes, current.processes,
			request->force ? 0 : (int64_t)sandbox->members.count, err) < 0)
		return -1;
	return check_limit(SET_MAX_CPU, wanted->cpu, current.cpu, 0, err);
}
