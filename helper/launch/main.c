/*
 * sandlock-helper: run by the module, as root, for one request of helper_messages.h. It is not
 * setuid. For anyone else it only tells whether an account would be let in.
 */
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "launch/cgroup/setup.h"
#include "launch/history/admit.h"
#include "launch/login.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/base/timeout.h"
#include "lib/pam/stack.h"
#include "lib/state/holders.h"

/* Under su and sudo, much of this process is as the calling user left it. */
static int take_control(bool needs_root, struct error *err)
{
	umask(022);
	if (needs_root && identity_become(IDENTITY(0, 0)) < 0)
		return fail_errno(err, "the helper needs root");
	if (chdir("/") < 0 || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		return fail_errno(err, "the helper cannot set itself up");
	own_limits_lift();
	return 0;
}

static int serve(int64_t deadline, struct error *err)
{
	static char bytes[FIELDS_MAX_SIZE];
	static struct helper_request request;
	struct message message = { .data = bytes, .size = sizeof(bytes) };
	struct helper_answer answer = { 0 };

	if (fd_close_others((int[]){ WIRE_HELPER_FD }, 1) < 0 ||
	    message_receive(WIRE_HELPER_FD, &message, deadline) < 0)
		return fail_errno(err, "the helper cannot read the module's request");
	if (fields_decode(helper_request_fields, &message, &request, FIELDS_TO_OBEY, err) < 0 ||
	    ((message.type == WIRE_SESSION || message.type == WIRE_ATTACH) && request.fds[0] < 0))
		return fail(
			err,
			"the module and the helper are of different releases; " WIRE_UPGRADE_HINT);
	/* The account stack may run without root, or without its capabilities: in a screen locker.
	 */
	if (take_control(!(message.type == WIRE_SESSION && request.check_only), err) < 0)
		return -1;
	switch (message.type) {
	case WIRE_SESSION:
		return login_serve(&request, err);
	case WIRE_ATTACH:
		if (attach_to_logind(request.fds[0], request.uid, deadline, err) < 0)
			return -1;
		break;
	case WIRE_EXPIRY:
		answer.expiry_ignored =
			!stack_enforces_expiry(request.service, request.by_password);
		break;
	case WIRE_REFUSAL:
		history_record_refusal(&request);
		return 0;
	default:
		return fail(err, "the helper does not know the module's request");
	}
	if (fields_send(WIRE_HELPER_FD, WIRE_OK, helper_answer_fields, &answer, deadline) < 0)
		return fail_errno(err, "the helper cannot answer");
	return 0;
}

/* The module has checked only this program, and the command runs as root too. */
static int become_command(char **argv)
{
	struct stat file;

	if (stat(SANDLOCK_COMMAND, &file) == 0 &&
	    (file.st_uid != 0 || (file.st_mode & (S_IWGRP | S_IWOTH)))) {
		log_system(LOG_ERR, SANDLOCK_COMMAND
			   " can be written by others than root; reinstall sandlock");
		return EXIT_FAILURE;
	}
	execv(SANDLOCK_COMMAND, argv);
	log_system(LOG_ERR, "cannot run " SANDLOCK_COMMAND ": %m");
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	int64_t deadline = clock_now() + timeout_under_load(LOGIN_ANSWER_TIME);
	socklen_t size = sizeof(int);
	struct error err;
	int type;

	if (getsockopt(WIRE_HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &size) < 0) {
		log_stderr("this program is run by pam_sandlock.so; the command is `sandlock`");
		return 2;
	}
	if (argc > 1 && strcmp(argv[1], HOLDERS_COMMAND) == 0)
		return become_command(argv);
	if (serve(deadline, &err) == 0)
		return EXIT_SUCCESS;
	if (wire_send_error(WIRE_HELPER_FD, &err, deadline) < 0)
		log_system(LOG_ERR, "%s", err.text);
	return EXIT_FAILURE;
}
