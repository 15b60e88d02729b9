/* Fitting a login in with logind. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>

#include "launch/cgroup/setup.h"
#include "launch/cgroup/systemd.h"
#include "launch/cgroup/tree.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* This is systemd's own record, which the user cannot remove as they could the manager's socket. */
static bool is_unit_running(const char *unit)
{
	char path[96], target[64];

	text_format(path, sizeof(path), "/run/systemd/units/invocation:%s", unit);
	return readlink(path, target, sizeof(target)) >= 0;
}

/* A unit that was killed counts as failed, and with it the host as degraded. */
static void clear_failure(const char *unit, int64_t deadline)
{
	struct error err;

	deadline = MIN(deadline, clock_now() + 2 * SECOND);
	while (is_unit_running(unit) && clock_now() < deadline)
		clock_pause(5 * MSEC);
	if (systemd_reset_failed(unit, deadline, &err) < 0)
		log_system(LOG_INFO, "%s", err.text);
}

/*
 * The module keeps a user manager from starting. One that is older than the policy, or whose PAM
 * stack lacks the module, would run anything for the user outside the sandbox.
 */
static int end_user_manager(uid_t uid, int64_t deadline, struct error *err)
{
	char unit[48];

	text_format(unit, sizeof(unit), "user@%u.service", uid);
	if (!is_unit_running(unit))
		return 0;
	if (systemd_kill_unit(unit, deadline, err) < 0)
		return is_unit_running(unit)
			       ? fail(err, "%s runs unconfined, and %s", unit, err->text)
			       : 0;
	log_system(LOG_NOTICE, "event=user-manager uid=%u action=killed", uid);
	clear_failure(unit, deadline);
	return 0;
}

static bool in_session_scope(void)
{
	char path[PATH_MAX];

	return cgroup_of(getpid(), path, sizeof(path)) && strstr(path, "/session-");
}

static _Noreturn void be_anchor(int line, const struct rights *account)
{
	if (child_detach(&line, 1) < 0 || identity_become(account) < 0 ||
	    prctl(PR_SET_NAME, "sandlock-anchor") < 0)
		_exit(EXIT_FAILURE);
	_exit(fd_wait(line, POLLIN, NEVER) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

/*
 * In a cgroup of ours the work is no longer in logind's session. The anchor stands in for it there:
 * it keeps the session alive while jobs run, and when logind kills it, the supervisor ends them.
 * That is what `loginctl terminate-user` and KillUserProcesses= rely on.
 */
static int drop_anchor(int session, int64_t deadline, struct error *err)
{
	struct message message = { .type = WIRE_ANCHOR, .fd_count = 1 };
	struct rights account;
	AUTO_CLOSE int line = -1;
	pid_t pid;

	if (system_account_find(&account, err) < 0)
		return -1;
	if ((pid = child_fork(&line)) < 0)
		return fail_errno(err, "cannot start the login's anchor");
	if (pid == 0)
		be_anchor(line, &account);
	message.fds[0] = line;
	if (message_send(session, &message, deadline) < 0)
		return fail_errno(err, "cannot write to the supervisor");
	return 0;
}

int attach_to_logind(int session, uid_t uid, int64_t deadline, struct error *err)
{
	if (end_user_manager(uid, deadline, err) < 0)
		return -1;
	return in_session_scope() ? drop_anchor(session, deadline, err) : 0;
}
