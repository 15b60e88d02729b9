/*
 * Stands in for passwd. The real one talks to us and never gets the terminal, so that it ends when
 * we do, and cannot go on reading what is typed.
 */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <termios.h>

#include "cli/account_tools/tools.h"
#include "cli/common/cli.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

static struct termios usual;

static void restore_and_die(int signal)
{
	(void)tcsetattr(STDIN_FILENO, TCSANOW, &usual);
	(void)raise(signal);
}

/* 1 if standard input is a terminal, whose echo is now off. */
static int hide_input(void)
{
	static const int fatal[] = { SIGINT, SIGQUIT, SIGTERM, SIGPIPE };
	const struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };
	struct termios hidden;

	if (tcgetattr(STDIN_FILENO, &usual) < 0)
		return 0;
	hidden = usual;
	hidden.c_lflag = (usual.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
	/* A shell would put the echo back while we were stopped. */
	hidden.c_cc[VSUSP] = _POSIX_VDISABLE;
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		if (sigaction(fatal[i], &action, NULL) < 0)
			return -1;
	return tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden) < 0 ? -1 : 1;
}

/* Input is read only while a prompt waits, and up to the end of a line: the rest is the shell's. */
static int relay(int tool)
{
	bool prompted = false;

	for (;;) {
		struct pollfd waits[] = { { tool, POLLIN, 0 },
					  { prompted ? STDIN_FILENO : -1, POLLIN, 0 } };
		char text[512];
		ssize_t got;

		if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) < 0)
			return -1;
		if (waits[0].revents) {
			got = read(tool, text, sizeof(text));
			if (got <= 0)
				return got < 0 && errno != ECONNRESET ? -1 : 0;
			prompted = text[got - 1] != '\n';
			if (fd_write_all(STDERR_FILENO, text, (size_t)got) < 0)
				return -1;
			continue;
		}
		got = read(STDIN_FILENO, text, 1);
		prompted = got == 1 && text[0] != '\n';
		if ((got == 1 ? send(tool, text, 1, MSG_NOSIGNAL) : shutdown(tool, SHUT_WR)) < 0 &&
		    errno != EPIPE)
			return -1;
	}
}

static int change_password(struct error *err)
{
	AUTO_CLOSE int ours = -1, reply = -1;
	int ends[2], hidden, result;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	ours = ends[0];
	reply = request_start(BROKER_PASSWD, ends[1], ends[1], ends[1], err);
	fd_close(&ends[1]);
	if (reply < 0)
		return -1;
	hidden = hide_input();
	result = hidden < 0 || relay(ours) < 0 ? fail_errno(err, "cannot talk to passwd") : 0;
	if (hidden > 0 && tcsetattr(STDIN_FILENO, TCSANOW, &usual) < 0)
		return fail_errno(err, "cannot restore the terminal");
	return result < 0 ? -1 : request_finish(reply, err);
}

int passwd_main(int argc, char **argv)
{
	struct error err;
	int status;

	if (argc > 2 || (argc == 2 && !request_is_for_self(argv[1]))) {
		log_stderr("in a sandbox, passwd changes your own password and takes no options");
		return EXIT_USAGE;
	}
	status = change_password(&err);
	return status < 0 ? cli_fail(&err) : status;
}
