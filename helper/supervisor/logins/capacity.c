/* Whether the sandbox takes one more login, or one more process from a host. */
#include "supervisor/logins/capacity.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/enter/enter.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/memory.h"
#include "supervisor/logins/decide.h"
#include "supervisor/logins/ending.h"
#include "supervisor/logins/idle.h"
#include "supervisor/logins/timed_rules.h"
#include "supervisor/state/lookup.h"
#include "supervisor/state/notice.h"

static int fail_busy(struct error *err)
{
	error_format(err, 0, "the sandbox is being stopped; try again in a few seconds");
	err->errnum = EBUSY;
	return -1;
}

static int check_named_run(struct sandbox *sandbox, const struct terms *asked, struct error *err)
{
	const char *reason = decide_run_mismatch(&sandbox->terms, sandbox->budget,
						 clock_now() - sandbox->began, asked);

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

/* A connection is one login however many sessions it carries, but each counts here. */
static size_t count_sessions(const struct sandbox *sandbox, const struct login *asking)
{
	const struct member *member;
	const struct login *login;
	size_t count = 0;

	LIST_FOREACH(login, &sandbox->logins, link) {
		size_t sessions = 0;

		if (login->session.fd < 0)
			continue;
		if (login->sessions > 1)
			LIST_FOREACH(member, &sandbox->members.all, link)
				sessions += member->login == login && member->taken_in &&
					    !pidfd_has_exited(member->pidfd);
		count += login == asking ? sessions : MAX(sessions, 1);
	}
	return count;
}

/* Returns true if the refusal stands. */
static bool log_full(const struct sandbox *sandbox, size_t open)
{
	notice_log(sandbox, LOG_NOTICE, "limit",
		   "limit=max_logins action=%s cap=%" PRId64 " use=%zu",
		   sandbox->terms.of[SET_ENFORCE] ? "refused" : "would-refuse",
		   sandbox->terms.of[SET_MAX_LOGINS], open);
	return sandbox->terms.of[SET_ENFORCE];
}

static int check_login_count(struct sandbox *sandbox, struct error *err)
{
	int64_t cap = sandbox->terms.of[SET_MAX_LOGINS];
	size_t open = count_sessions(sandbox, NULL);

	if (!decide_logins_full(cap, open) || !log_full(sandbox, open))
		return 0;
	return fail(err, "max_logins is %" PRId64 " and %zu are open; close one first", cap, open);
}

int capacity_admit_session(struct sandbox *sandbox, struct login *login)
{
	static const int refusals[] = { [SHARED_DENIED] = HELLO_DENIED,
					[SHARED_OLD_WALLS] = HELLO_OLD_WALLS,
					[SHARED_FULL] = HELLO_FULL };
	enum shared_session verdict;
	size_t open;

	login->sessions++;
	if (login->ending || sandbox->course.ends_at)
		return HELLO_STOPPED;
	/* The first was admitted with the connection. */
	if (login->sessions == 1)
		return 0;
	open = count_sessions(sandbox, login);
	verdict = decide_shared_session(&sandbox->terms, login->walls, open);
	if (verdict == SHARED_ADMIT || (verdict == SHARED_FULL && !log_full(sandbox, open)) ||
	    !sandbox->terms.of[SET_ENFORCE])
		return 0;
	if (verdict != SHARED_FULL)
		notice_log(sandbox, LOG_NOTICE, "limit", "limit=%s action=refused login=%" PRIu32,
			   verdict == SHARED_DENIED ? "deny_login" : "stale", login->id);
	return refusals[verdict];
}

/* A login brings the latest policy. A run only asks, and the first one's terms stand. */
static int take_terms(struct sandbox *sandbox, const struct join *join, struct error *err)
{
	if (sandbox_is_run(sandbox) && !LIST_EMPTY(&sandbox->logins))
		return check_named_run(sandbox, &join->terms, err);
	memcpy(sandbox->course.greeting, join->greeting, sizeof(join->greeting));
	return timed_rules_join(sandbox, join, err);
}

int capacity_admit_login(struct sandbox *sandbox, struct login *login, const struct join *join,
			 struct error *err)
{
	if (sandbox->paused && !sandbox->ending.whole)
		return fail(err, "the administrator has paused this sandbox");
	if (!sandbox->ending.whole && take_terms(sandbox, join, err) < 0)
		return -1;
	timed_rules_make_way(sandbox);
	/* Perhaps just now, by a final rule or by terms that the cgroup would not take. */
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
