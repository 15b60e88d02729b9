/*
 * sandlock-helper: run by the module, as root, once for each confined login. It reads a
 * specification, answers with a ticket and exits. It is not setuid, and does nothing for anyone
 * else.
 */
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "supervisor/prepare.h"

/* Less than the module waits, so that the user gets our reason and not its guess. */
#define PREPARE_TIME (6 * SECOND)

/* Under su and sudo, much of this process is as the calling user left it. */
static int take_control(struct error *err)
{
	const int keep[] = { WIRE_HELPER_FD };
	struct rlimit files;

	umask(022);
	if (setgroups(0, NULL) < 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
		return fail_errno(err, "the helper needs root");
	if (chdir("/") < 0 || fd_close_others(keep, ARRAY_SIZE(keep)) < 0 ||
	    getrlimit(RLIMIT_NOFILE, &files) < 0)
		return fail_errno(err, "the helper cannot set itself up");
	files.rlim_cur = files.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &files) < 0 || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		return fail_errno(err, "the helper cannot set itself up");
	return 0;
}

static int receive_request(struct preparation *how, struct spec *spec, struct error *err)
{
	struct message message = { .data = &how->session, .size = sizeof(how->session) };
	AUTO_FREE char *data = NULL;
	size_t size;

	if (wire_expect(WIRE_HELPER_FD, WIRE_SESSION, &message, "the module", how->deadline, err) <
	    0)
		return -1;
	if (message_receive_blob(WIRE_HELPER_FD, WIRE_SPEC, &data, &size, SPEC_MAX_SIZE,
				 how->deadline) < 0)
		return fail_errno(err, "the helper cannot read the specification");
	if (spec_decode(spec, data, size, err) < 0)
		return -1;
	if (spec->kind != SPEC_LOGIN || spec->account.uid == 0)
		return fail(err, "the helper confines only the logins of accounts other than root");
	return 0;
}

int main(void)
{
	static struct ticket ticket;
	struct preparation how = { .deadline = clock_now() + PREPARE_TIME };
	socklen_t size = sizeof(int);
	AUTO_SPEC struct spec spec;
	struct error err;
	int type;

	spec_init(&spec, SPEC_LOGIN);
	ticket_init(&ticket);
	if (getsockopt(WIRE_HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &size) < 0) {
		log_stderr("this program is run by pam_sandlock.so; the command is `sandlock`");
		return 2;
	}
	/* The request is read whatever happens: closing on unread data would lose our answer. */
	if (receive_request(&how, &spec, &err) < 0 || take_control(&err) < 0 ||
	    prepare_ticket(&spec, &how, &ticket, &err) < 0) {
		if (wire_send_error(WIRE_HELPER_FD, &err, how.deadline) < 0)
			log_system(LOG_ERR, "%s", err.text);
		return EXIT_FAILURE;
	}
	return ticket_send(WIRE_HELPER_FD, &ticket, how.deadline) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
