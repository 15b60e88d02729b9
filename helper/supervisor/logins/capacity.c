/* Whether the sandbox takes one more login, or one more process from a host. */
#include "supervisor/logins/logins.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/base/rate.h"
#include "lib/base/timeout.h"
#include "lib/enter/enter.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/forks.h"
#include "supervisor/logins/decide_deadlines.h"
#include "supervisor/output/notice.h"

/* Past max_logins a person may still come in at a terminal, for a while, to end the others. */
#define SPARE_LOGINS 2
#define SPARE_TIME (300 * SECOND)
#define PTMX makedev(5, 2)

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

/*
 * A connection is one login however many sessions it carries, but each counts here. Jobs are
 * counted apart, so that they cannot lock their owner out.
 */
static size_t count_sessions(const struct sandbox *sandbox, const struct login *asking)
{
	const struct member *member;
	const struct login *login;
	size_t count = 0;

	LIST_FOREACH(login, &sandbox->logins, link) {
		size_t sessions = 0;

		if (login->session.fd < 0 || login->spare_until ||
		    login->about.batch != asking->about.batch)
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
static bool log_full(const struct sandbox *sandbox, const struct login *login, size_t open)
{
	static struct rate rates[2];

	notice_refused_login(sandbox, &rates[login->about.batch != 0], "max_logins",
			     "cap=%" PRId64 " use=%zu", sandbox->terms.of[SET_MAX_LOGINS], open);
	return sandbox->terms.of[SET_ENFORCE];
}

static bool has_spare_logins(const struct sandbox *sandbox)
{
	return sandbox->terms.of[SET_MAX_LOGINS] > MOST_SEATS && sandbox->terms.of[SET_ENFORCE] &&
	       !sandbox_is_run(sandbox);
}

static size_t count_spare_logins(const struct sandbox *sandbox)
{
	const struct login *login;
	size_t count = 0;

	LIST_FOREACH(login, &sandbox->logins, link)
		count += login->session.fd >= 0 && login->spare_until;
	return count;
}

static int check_login_count(struct sandbox *sandbox, struct login *login, struct error *err)
{
	int64_t cap = sandbox->terms.of[SET_MAX_LOGINS];
	size_t open = count_sessions(sandbox, login);

	if (!decide_logins_full(cap, open))
		return 0;
	/* Whether it has a terminal is not known yet. */
	if (!login->about.batch && has_spare_logins(sandbox) &&
	    count_spare_logins(sandbox) < SPARE_LOGINS) {
		login->spare_until = login->began + SPARE_TIME;
		return 0;
	}
	if (!log_full(sandbox, login, open))
		return 0;
	if (login->about.batch)
		return fail(err,
			    "max_logins is %" PRId64 " and %zu cron or at jobs are running; "
			    "schedule fewer, or shorter ones",
			    cap, open);
	return fail(err, "max_logins is %" PRId64 " and %zu are open; %s", cap, open,
		    has_spare_logins(sandbox) ? ENTER_SPARE_HINT : "close one first");
}

/* A spare login becomes an ordinary one as soon as there is room. */
static bool is_still_spare(const struct sandbox *sandbox, struct login *login)
{
	if (login->spare_until &&
	    !decide_logins_full(sandbox->terms.of[SET_MAX_LOGINS], count_sessions(sandbox, login)))
		login->spare_until = 0;
	return login->spare_until != 0;
}

void capacity_await_session(struct sandbox *sandbox, struct login *login)
{
	if (!login->spare_until)
		return;
	login->spare_until = clock_now() + timeout_under_load(ENTER_REFUSAL_TIME);
	due_by(&sandbox->deadlines.due, login->spare_until);
}

/* A carrier holds the master side of the terminal that its child is about to get. */
static bool holds_terminal(pid_t pid)
{
	AUTO_CLOSEDIR DIR *fds = opendir(proc_path(pid, "fd").text);
	const struct dirent *entry;
	struct stat file;

	while (fds && (entry = readdir(fds)))
		if (fstatat(dirfd(fds), entry->d_name, &file, 0) == 0 && S_ISCHR(file.st_mode) &&
		    file.st_rdev == PTMX)
			return true;
	return false;
}

bool capacity_admit_spare(struct sandbox *sandbox, struct login *login, pid_t pid)
{
	struct proc_stat stat;

	if (!is_still_spare(sandbox, login))
		return true;
	if (!holds_terminal(pid) && (login->carrier || !proc_stat(pid, &stat) || !stat.terminal)) {
		log_full(sandbox, login, count_sessions(sandbox, login));
		return false;
	}
	login->spare_until = login->began + SPARE_TIME;
	return true;
}

void capacity_expire(struct sandbox *sandbox, struct login *login)
{
	if (login->ending || login->session.fd < 0 || !is_still_spare(sandbox, login))
		return;
	if (clock_now() < login->spare_until) {
		due_by(&sandbox->deadlines.due, login->spare_until);
		return;
	}
	if (login->carrier && login->sessions == 0)
		log_full(sandbox, login, count_sessions(sandbox, login));
	ending_begin(
		sandbox, login, "max_logins",
		"it was let in past max_logins to close other logins, and they are still open");
}

int capacity_admit_session(struct sandbox *sandbox, struct login *login)
{
	static const int refusals[] = { [SHARED_DENIED] = HELLO_DENIED,
					[SHARED_OLD_WALLS] = HELLO_OLD_WALLS,
					[SHARED_FULL] = HELLO_FULL };
	static struct rate rate;
	enum shared_session verdict;
	size_t open;

	login->sessions++;
	if (login->ending || sandbox->account.ends_at)
		return HELLO_STOPPED;
	/* The first was admitted with the connection. */
	if (login->sessions == 1)
		return capacity_admit_spare(sandbox, login, login->carrier) ? 0
									    : HELLO_USE_TERMINAL;
	open = count_sessions(sandbox, login);
	verdict = decide_shared_session(&sandbox->terms, login->walls, open);
	if (verdict == SHARED_ADMIT ||
	    (verdict == SHARED_FULL && !log_full(sandbox, login, open)) ||
	    !sandbox->terms.of[SET_ENFORCE])
		return 0;
	if (verdict != SHARED_FULL)
		notice_refused_login(sandbox, &rate,
				     verdict == SHARED_DENIED ? "deny_login" : "stale",
				     "login=%" PRIu32, login->id);
	return verdict == SHARED_FULL && has_spare_logins(sandbox) ? HELLO_USE_TERMINAL
								   : refusals[verdict];
}

/* A login brings the latest policy. A run only asks, and the first one's terms stand. */
static int take_terms(struct sandbox *sandbox, const struct join *join, struct error *err)
{
	if (sandbox_is_run(sandbox) && !LIST_EMPTY(&sandbox->logins))
		return check_named_run(sandbox, &join->terms, err);
	memcpy(sandbox->account.greeting, join->greeting, sizeof(join->greeting));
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
	if (check_login_count(sandbox, login, err) < 0)
		return -1;
	/* The reserve is for a person who comes to put things right. */
	if (!login->about.batch && !sandbox_is_run(sandbox))
		login->rescue = reserve_is_needed(sandbox);
	return capacity_admit_process(sandbox, login, 0, err);
}

int capacity_admit_process(struct sandbox *sandbox, const struct login *login, pid_t pid,
			   struct error *err)
{
	static struct rate rates[2];

	if (sandbox->backend->has_room(sandbox, login, false))
		return 0;
	notice_refused_login(sandbox, &rates[login->about.batch != 0], "max_processes",
			     "cap=%" PRId64 " use=%zu pid=%d service=%s", sandbox->budget.processes,
			     sandbox->members.count, pid, log_value(login->about.service).text);
	if (!sandbox->terms.of[SET_ENFORCE])
		return 0;
	return fail(err,
		    "max_processes is %" PRId64 " and %zu are running%s; end some from an open "
		    "login, or ask the administrator to run `sandlock stop`",
		    sandbox->budget.processes, sandbox->members.count,
		    login->rescue ? ", the reserve included" : "");
}
