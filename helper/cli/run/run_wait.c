/* Standing in for the command: to its caller, `sandlock run` stops and ends when the command does.
 */
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/run/run.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/proc.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#define RUNNING (-1)

struct outlook {
	int status; /* RUNNING until the command has ended */
	bool timed_out;
};

static void stop_like_command(const struct run *run, int signal)
{
	struct proc_stat stat;
	sigset_t set;

	/* Without a terminal there is no job control, and whoever stopped it will not continue us.
	 */
	if (!proc_stat(run->pid, &stat) || stat.state != 'T' ||
	    (signal == SIGSTOP && !stat.terminal))
		return;
	sigemptyset(&set);
	sigaddset(&set, signal);
	/* The SIGCONT that ends this is passed on like any other signal. */
	(void)raise(signal);
	(void)sigprocmask(SIG_UNBLOCK, &set, NULL);
	(void)sigprocmask(SIG_BLOCK, &set, NULL);
}

static void command_changed(const struct run *run, struct outlook *outlook,
			    struct child_event event)
{
	if (event.code == CLD_EXITED)
		outlook->status = event.status;
	else if (event.code == CLD_KILLED || event.code == CLD_DUMPED)
		outlook->status = 128 + event.status;
	else if (event.code == CLD_STOPPED)
		stop_like_command(run, event.status);
}

static void collect_children(const struct run *run, struct outlook *outlook)
{
	for (;;) {
		siginfo_t info = { 0 };

		if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG) < 0 || info.si_pid == 0)
			return;
		if (run->own_child && info.si_pid == run->pid)
			command_changed(run, outlook,
					(struct child_event){ info.si_code, info.si_status });
	}
}

static bool should_pass_on(const struct run *run, const struct signalfd_siginfo *signal)
{
	if (signal->ssi_signo == SIGPIPE || (pid_t)signal->ssi_pid == run->pid)
		return false;
	/* The terminal signals the whole process group, except for a hang-up. */
	return signal->ssi_code != SI_KERNEL || signal->ssi_signo == SIGHUP ||
	       getpgid(run->pid) != getpgrp();
}

static void read_signals(const struct run *run, struct outlook *outlook)
{
	struct signalfd_siginfo signal;

	while (read(run->signals, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGCHLD)
			collect_children(run, outlook);
		else if (should_pass_on(run, &signal))
			(void)syscall(SYS_pidfd_send_signal, run->pidfd, signal.ssi_signo, NULL, 0);
	}
}

static void read_session(struct run *run, struct outlook *outlook)
{
	union {
		char text[512];
		struct child_event event;
	} data;

	while (run->session >= 0) {
		struct message message = { .data = &data,
					   .size = sizeof(data),
					   .refuse_fds = true };

		if (message_receive(run->session, &message, 0) < 0) {
			if (errno != ETIMEDOUT)
				fd_close(&run->session);
			return;
		}
		if (message.type == WIRE_NOTICE)
			log_stderr("%.*s", (int)message.size, data.text);
		else if (message.type == WIRE_CHILD && message.size == sizeof(data.event))
			command_changed(run, outlook, data.event);
		else if (message.type == WIRE_TIMED_OUT)
			outlook->timed_out = true;
	}
}

static int wait_for_event(struct run *run, struct outlook *outlook, int64_t deadline)
{
	struct pollfd sources[] = { { run->signals, POLLIN, 0 }, { run->session, POLLIN, 0 } };
	int count = poll(sources, ARRAY_SIZE(sources), clock_timeout_ms(deadline));

	if (count < 0 && errno != EINTR) {
		log_stderr("cannot wait for the command: %s", strerror(errno));
		return -1;
	}
	read_signals(run, outlook);
	read_session(run, outlook);
	return 0;
}

static int wait_nested(struct run *run)
{
	int64_t timeout = spec_number(run->spec, SET_ENFORCE) ? spec_number(run->spec, SET_TIMEOUT)
							      : SETTING_OFF;
	int64_t deadline = clock_after(clock_now(), timeout);
	struct outlook outlook = { RUNNING, false };

	while (outlook.status == RUNNING && clock_now() < deadline)
		if (wait_for_event(run, &outlook, deadline) < 0)
			outlook.status = EXIT_RUN_FAILED;
	if (outlook.status == RUNNING)
		log_stderr("ending this run: its timeout of %s has passed",
			   text_duration(timeout).text);
	/* Once we are gone, nobody would keep the deadline for what the command left behind. */
	if (deadline != NEVER)
		run_end_tree(spec_number(run->spec, SET_STOP_GRACE));
	return outlook.status == RUNNING ? EXIT_TIMEOUT : outlook.status;
}

int run_wait(struct run *run)
{
	struct outlook outlook = { RUNNING, false };

	if (run->session < 0)
		return wait_nested(run);
	/* After a timeout, the session closes when the whole tree is gone. */
	while (run->session >= 0 && (outlook.status == RUNNING || outlook.timed_out))
		if (wait_for_event(run, &outlook, NEVER) < 0)
			return EXIT_RUN_FAILED;
	if (outlook.timed_out)
		return EXIT_TIMEOUT;
	/* Our own child may have ended just before the session did. */
	if (outlook.status == RUNNING && run->own_child &&
	    wait_for_event(run, &outlook, clock_now() + SECOND) < 0)
		return EXIT_RUN_FAILED;
	if (outlook.status != RUNNING)
		return outlook.status;
	log_stderr("the supervisor died, so the command was ended");
	(void)syscall(SYS_pidfd_send_signal, run->pidfd, SIGKILL, NULL, 0);
	return EXIT_RUN_FAILED;
}
