/* Asking the login's broker to run a tool. */
#include "cli/account_tools/tools.h"

#include <pwd.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/wire/wire.h"

#define EXIT_SIGNALED 128

int request_start(enum broker_request type, int in, int out, int errors, struct error *err)
{
	AUTO_CLOSE int broker = (int)TEMP_FAILURE_RETRY(syscall(BROKER_CALL)), ours = -1,
		       theirs = -1;
	struct message message = { .type = type,
				   .fds = { in, out, errors },
				   .fd_count = BROKER_FD_COUNT };

	if (broker < 0 && errno == ENOSYS)
		return fail(err,
			    "this login has no broker for passwd and crontab; see account_tools");
	if (broker < 0 && errno == EPERM)
		return fail(
			err,
			"a run has no broker for passwd and crontab; use them in the login itself");
	if (broker < 0 || message_pair(&ours, &theirs) < 0)
		return fail_errno(err, "cannot reach the broker");
	message.fds[BROKER_REPLY] = theirs;
	if (message_send(broker, &message, NEVER) == 0)
		return take_fd(&ours);
	return errno == ECONNRESET ? fail(err, "this login's broker has ended; log in again")
				   : fail_errno(err, "cannot reach the broker");
}

int request_finish(int reply, struct error *err)
{
	int status = 0;
	struct message message = { .data = &status, .size = sizeof(status), .refuse_fds = true };

	if (wire_expect(reply, WIRE_OK, &message, "the broker", NEVER, err) < 0)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALED + WTERMSIG(status);
}

bool request_is_for_self(const char *name)
{
	const struct passwd *account = getpwnam(name);

	return account && account->pw_uid == getuid();
}
