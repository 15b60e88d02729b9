/*
 * sandlock-helper: run by the module, as root, once for each confined login. It reads a
 * specification, answers with a ticket and exits. It is not setuid, and does nothing for anyone
 * else.
 */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "launch/cgroup/attach.h"
#include "launch/history/admit.h"
#include "launch/prepare.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/base/own_limits.h"
#include "lib/base/timeout.h"
#include "lib/base/turns.h"
#include "lib/protocol/messages.h"

/* Less than the module waits, so that the user gets our reason and not its guess. */
#define PREPARE_TIME (6 * SECOND)
#define SESSION_MAX_SIZE 4096

/* Under su and sudo, much of this process is as the calling user left it. */
static int take_control(struct error *err)
{
	umask(022);
	if (identity_become(IDENTITY(0, 0)) < 0)
		return fail_errno(err, "the helper needs root");
	if (chdir("/") < 0 || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		return fail_errno(err, "the helper cannot set itself up");
	own_limits_lift();
	return 0;
}

static int open_login(struct message *request, int64_t deadline, struct error *err)
{
	static struct ticket ticket;
	struct preparation how = { .deadline = deadline };
	AUTO_FREE char *data = NULL;
	AUTO_SPEC struct spec spec;
	AUTO_CLOSE int turns = -1;
	size_t size;

	spec_init(&spec, SPEC_LOGIN);
	ticket_init(&ticket);
	/* The request is read first: closing on unread data would lose our answer. */
	if (message_receive_blob(WIRE_HELPER_FD, WIRE_SPEC, &data, &size, SPEC_MAX_SIZE, deadline) <
	    0)
		return fail_errno(err, "the helper cannot read the specification");
	if (fields_decode(messages_fields(WIRE_SESSION), request, &how.session, FIELDS_TO_OBEY,
			  err) < 0)
		return fail(
			err,
			"the module and the helper are of different releases; " WIRE_UPGRADE_HINT);
	if (take_control(err) < 0 || spec_decode(&spec, data, size, err) < 0)
		return -1;
	if (spec.kind != SPEC_LOGIN || spec.account.uid == 0)
		return fail(err, "the helper confines only the logins of accounts other than root");
	/* Jobs go for the account's lock one at a time, so that a person waits behind only one. */
	if (how.session.batch)
		turns = turns_open(DEFAULT_STATE_DIR, spec.account.uid);
	if (turns >= 0 && !turns_await(turns, TURN_NEXT_JOB, deadline))
		return fail(err, "this account's other cron or at jobs are taking too long to "
				 "start; schedule fewer for one time");
	history_admit(&spec);
	if (prepare_ticket(&spec, &how, &ticket, err) < 0)
		return -1;
	if (ticket_send(WIRE_HELPER_FD, &ticket, deadline) < 0)
		return fail_errno(err, "the helper cannot send the ticket");
	return 0;
}

static int attach(int session, const struct wire_attach *request, int64_t deadline,
		  struct error *err)
{
	if (take_control(err) < 0 || attach_to_logind(session, request, deadline, err) < 0)
		return -1;
	if (message_send_data(WIRE_HELPER_FD, WIRE_OK, NULL, 0, deadline) < 0)
		return fail_errno(err, "the helper cannot answer");
	return 0;
}

static int serve(int64_t deadline, struct error *err)
{
	const int keep[] = { WIRE_HELPER_FD };
	union {
		char session[SESSION_MAX_SIZE];
		struct wire_attach attach;
		struct wire_refusal refusal;
	} request;
	struct message message = { .data = &request, .size = sizeof(request) };

	if (fd_close_others(keep, ARRAY_SIZE(keep)) < 0 ||
	    message_receive(WIRE_HELPER_FD, &message, deadline) < 0)
		return fail_errno(err, "the helper cannot read the module's request");
	if (message.type == WIRE_SESSION)
		return open_login(&message, deadline, err);
	if (message.type == WIRE_ATTACH && message.size == sizeof(request.attach) &&
	    message.fd_count == 1)
		return attach(message.fds[0], &request.attach, deadline, err);
	if (message.type != WIRE_REFUSAL || message.size != sizeof(request.refusal))
		return fail(err, "the helper does not know the module's request");
	if (take_control(err) < 0)
		return -1;
	history_record_refusal(&request.refusal);
	return 0;
}

int main(void)
{
	int64_t deadline = clock_now() + timeout_under_load(PREPARE_TIME);
	socklen_t size = sizeof(int);
	struct error err;
	int type;

	if (getsockopt(WIRE_HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &size) < 0) {
		log_stderr("this program is run by pam_sandlock.so; the command is `sandlock`");
		return 2;
	}
	if (serve(deadline, &err) == 0)
		return EXIT_SUCCESS;
	if (wire_send_error(WIRE_HELPER_FD, &err, deadline) < 0)
		log_system(LOG_ERR, "%s", err.text);
	return EXIT_FAILURE;
}
