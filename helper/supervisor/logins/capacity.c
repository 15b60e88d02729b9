/* Whether the sandbox takes one more login, or one more process from a host. */
#include "supervisor/logins/capacity.h"

#include <inttypes.h>

#include "lib/base/log.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/memory.h"
#include "supervisor/logins/ending.h"
#include "supervisor/logins/idle.h"
#include "supervisor/logins/narrow.h"
#include "supervisor/state/lookup.h"
#include "supervisor/state/notice.h"

static int fail_busy(struct error *err)
{
	error_format(err, 0, "the sandbox is being stopped; try again in a few seconds");
	err->errnum = EBUSY;
	return -1;
}

/* Why a named run cannot join this sandbox, or NULL. */
static const char *mismatch(const struct sandbox *sandbox, const struct terms *asked)
{
	const struct terms *terms = &sandbox->terms;
	int64_t now = clock_now(),
		retires = clock_after(sandbox->began, terms->of[SET_MAX_LIFETIME]);

	if (terms->walls != asked->walls)
		return "has other walls";
	if (!limit_covers(sandbox->budget.memory, asked->of[SET_MAX_MEMORY]) ||
	    !limit_covers(sandbox->budget.processes, asked->of[SET_MAX_PROCESSES]) ||
	    !limit_covers(sandbox->budget.cpu, asked->of[SET_MAX_CPU]))
		return "has less capacity";
	if (!limit_covers(asked->of[SET_IDLE_TIMEOUT], terms->of[SET_IDLE_TIMEOUT]) ||
	    !limit_covers(asked->of[SET_NOT_AFTER], terms->of[SET_NOT_AFTER]) ||
	    retires > clock_after(now, asked->of[SET_MAX_LIFETIME]))
		return "has later deadlines";
	return retires <= now ? "is past its max_lifetime" : NULL;
}

static int check_named_run(struct sandbox *sandbox, const struct terms *asked, struct error *err)
{
	const char *reason = mismatch(sandbox, asked);

	if (!reason)
		return 0;
	if (idle_command_in_flight(sandbox))
		return fail(err,
			    "sandbox %s %s and is running a command; wait for it, or use "
			    "`sandlock stop %s`",
			    sandbox->address.name, reason, sandbox->address.name);
	ending_begin_all(sandbox, "replaced", "a run with other settings takes its place");
	return fail_busy(err);
}

static int check_login_count(struct sandbox *sandbox, struct error *err)
{
	int64_t cap = sandbox->terms.of[SET_MAX_LOGINS], open = (int64_t)logins_count_open(sandbox);

	if (cap == SETTING_OFF || open < cap)
		return 0;
	notice_log(sandbox, LOG_NOTICE, "limit",
		   "limit=max_logins action=%s cap=%" PRId64 " use=%" PRId64,
		   sandbox->terms.of[SET_ENFORCE] ? "refused" : "would-refuse", cap, open);
	if (!sandbox->terms.of[SET_ENFORCE])
		return 0;
	return fail(err, "max_logins is %" PRId64 " and %" PRId64 " are open; close one first", cap,
		    open);
}

int capacity_admit_login(struct sandbox *sandbox, struct login *login, const struct terms *terms,
			 struct error *err)
{
	if (sandbox->ending.whole)
		return fail_busy(err);
	if (sandbox->paused)
		return fail(err, "the administrator has paused this sandbox");
	/* A login brings the latest policy. A run only asks, and the first one's terms stand. */
	if (!sandbox_is_run(sandbox) || LIST_EMPTY(&sandbox->logins))
		narrow_set_terms(sandbox, terms);
	else if (check_named_run(sandbox, terms, err) < 0)
		return -1;
	/* Terms that the cgroup would not take have just ended the sandbox. */
	if (sandbox->ending.whole)
		return fail_busy(err);
	if (check_login_count(sandbox, err) < 0)
		return -1;
	/* The reserve is for a person who comes to put things right. */
	if (!login->about.batch && !sandbox_is_run(sandbox))
		login->rescue = forks_pressed(sandbox) || memory_pressed(sandbox);
	return capacity_admit_process(sandbox, login, 0, err);
}

int capacity_admit_process(struct sandbox *sandbox, const struct login *login, pid_t pid,
			   struct error *err)
{
	if (forks_admit(sandbox, login))
		return 0;
	notice_log(sandbox, LOG_NOTICE, "limit",
		   "limit=max_processes action=%s cap=%" PRId64 " use=%zu pid=%d service=%s",
		   sandbox->terms.of[SET_ENFORCE] ? "refused" : "would-refuse",
		   sandbox->budget.processes, sandbox->members.count, pid,
		   log_value(login->about.service).text);
	if (!sandbox->terms.of[SET_ENFORCE])
		return 0;
	return fail(err,
		    "max_processes is %" PRId64 " and %zu are running%s; end some from an open "
		    "login, or ask the administrator to run `sandlock stop`",
		    sandbox->budget.processes, sandbox->members.count,
		    login->rescue ? ", the reserve included" : "");
}
