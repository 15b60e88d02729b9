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
#include "lib/wire/protocol.h"

static bool is_running(const struct run *run)
{
	return run->end.command.code == 0;
}

/* Whether to print a line that is no failure. If so, the terminal is ready for it. */
static bool may_say(struct run *run)
{
	if (!run->reports)
		terminal_release(&run->terminal);
	return !run->reports;
}

static void give_up(struct run *run, const struct error *err)
{
	if (!run->end.failed) {
		terminal_release(&run->terminal);
		log_stderr("%s", err->text);
		run->end.why = *err;
	}
	run->end.failed = true;
}

/* A supervisor that has closed the session has ended the run already. */
static void tell(struct run *run, enum wire_type type, const void *data)
{
	if (run->session >= 0 && messages_send(run->session, type, data, NEVER) < 0 &&
	    errno != ECONNRESET)
		fd_close(&run->session);
}

static int64_t timeout_at(const struct run *run)
{
	return spec_number(run->spec, SET_ENFORCE)
		       ? clock_add(run->began, spec_number(run->spec, SET_TIMEOUT))
		       : NEVER;
}

/* A command that stops itself must not keep its caller waiting past the timeout. */
static bool will_wake_by(int64_t deadline)
{
	static timer_t timer;
	static bool made;
	struct sigevent wake = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	/* Not so soon that it could come before we have stopped. */
	struct itimerspec when = { .it_value =
					   clock_timespec(MAX(deadline, clock_now() + SECOND)) };

	if (deadline == NEVER)
		return true;
	made = made || timer_create(CLOCK_MONOTONIC, &wake, &timer) == 0;
	return made && clock_now() < deadline &&
	       timer_settime(timer, TIMER_ABSTIME, &when, NULL) == 0;
}

/* `target` is as for kill(). */
static void stop_self(struct run *run, pid_t target, int signal)
{
	sigset_t set;

	terminal_release(&run->terminal);
	sigemptyset(&set);
	sigaddset(&set, signal);
	/* The SIGCONT that ends this is passed on like any other signal. */
	(void)kill(target, signal);
	(void)sigprocmask(SIG_UNBLOCK, &set, NULL);
	(void)sigprocmask(SIG_BLOCK, &set, NULL);
}

/* With --user the command leads a process group, which the caller's terminal does not reach. */
static void pass_on(const struct run *run, int signal, bool to_group)
{
	/* The group has the command's number only for as long as the command is there. */
	if (!to_group || syscall(SYS_pidfd_send_signal, run->pidfd, 0, NULL, 0) < 0 ||
	    kill(-run->pid, signal) < 0)
		(void)syscall(SYS_pidfd_send_signal, run->pidfd, signal, NULL, 0);
}

/* Ctrl-Z with --user. The command's parent is in another session, so SIGTSTP would not stop it. */
static void suspend(struct run *run, pid_t target)
{
	if (!will_wake_by(timeout_at(run)))
		return;
	pass_on(run, SIGSTOP, true);
	stop_self(run, target, SIGTSTP);
	terminal_resize(&run->terminal);
	pass_on(run, SIGCONT, true);
}

static void stop_like_command(struct run *run, int signal)
{
	struct proc_stat stat;

	/* Without a terminal there is no job control, and whoever stopped it will not continue us.
	 */
	if (!proc_stat(run->pid, &stat) || (stat.state != 'T' && stat.state != 't') ||
	    (signal == SIGSTOP && !stat.terminal) || !will_wake_by(timeout_at(run)))
		return;
	stop_self(run, getpid(), signal);
}

static void command_changed(struct run *run, struct child_event event)
{
	/* Another account's command cannot stop root's job. */
	if (event.code == CLD_STOPPED && !run->other_user) {
		stop_like_command(run, event.status);
	} else if (event.code == CLD_EXITED || event.code == CLD_KILLED ||
		   event.code == CLD_DUMPED) {
		run->end.command = event;
		if (run->own_child && run->spec->tallied && !run->nested)
			tell(run, WIRE_FINISH, NULL);
	}
}

/* A nested run has no supervisor to tell RLIMIT_CPU's kill from another. The zombie's clock does.
 */
static void check_cpu_time(struct run *run)
{
	int64_t limit = clock_after(0, clock_seconds(spec_number(run->spec, SET_MAX_CPU_TIME)));
	struct run_totals *totals = &run->end.totals;
	clockid_t clock;

	/* With the low bits clear it counts ticks, as that limit does. */
	if (spec_number(run->spec, SET_ENFORCE) && clock_getcpuclockid(run->pid, &clock) == 0 &&
	    clock_read(clock & ~3) >= limit)
		text_format(totals->killed_by, sizeof(totals->killed_by), "%s",
			    setting_name(SET_MAX_CPU_TIME));
}

static void collect_children(struct run *run)
{
	const int changes = WEXITED | WSTOPPED | WNOHANG;

	for (;;) {
		siginfo_t info = { 0 };

		if (waitid(P_ALL, 0, &info, changes | WNOWAIT) < 0 || info.si_pid == 0)
			return;
		if (run->nested && info.si_pid == run->pid)
			check_cpu_time(run);
		if (waitid(P_PID, (id_t)info.si_pid, &info, changes) < 0)
			return;
		if (run->own_child && info.si_pid == run->pid)
			command_changed(run, (struct child_event){ info.si_code, info.si_status });
	}
}

static bool should_pass_on(const struct run *run, const struct signalfd_siginfo *signal)
{
	if (signal->ssi_signo == SIGPIPE || signal->ssi_code == SI_TIMER ||
	    (pid_t)signal->ssi_pid == run->pid)
		return false;
	/* The terminal signals the whole process group, except for a hang-up. */
	return signal->ssi_code != SI_KERNEL || signal->ssi_signo == SIGHUP ||
	       getpgid(run->pid) != getpgrp();
}

static void read_signals(struct run *run)
{
	struct signalfd_siginfo signal;

	while (read(run->signals, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGCHLD)
			collect_children(run);
		else if (signal.ssi_signo == SIGTSTP && run->other_user)
			suspend(run, getpid());
		else if (signal.ssi_signo == SIGWINCH && run->terminal.master >= 0)
			terminal_resize(&run->terminal);
		else if (should_pass_on(run, &signal))
			pass_on(run, (int)signal.ssi_signo,
				run->other_user && (signal.ssi_code == SI_KERNEL ||
						    signal.ssi_signo == SIGCONT));
	}
}

static void end_by_callback(struct run *run, const struct error *failure)
{
	struct run_answer stop = { BUDGET_UNLIMITED, true };

	if (failure)
		give_up(run, failure);
	callback_close(&run->callback);
	tell(run, WIRE_ANSWER, &stop);
}

static void ask_callback(struct run *run, struct message *message)
{
	static struct run_event event;
	struct run_answer answer;
	struct error err;

	if (run->callback.socket < 0)
		return;
	if (messages_decode(message, &event, FIELDS_TO_SHOW, &err) < 0 ||
	    callback_ask(&run->callback, &event, &answer, &err) < 0) {
		end_by_callback(run, &err);
	} else if (answer.stop) {
		run->end.why = err;
		if (may_say(run))
			log_stderr("%s", err.text);
		end_by_callback(run, NULL);
	} else {
		tell(run, WIRE_ANSWER, &answer);
	}
}

static void read_session(struct run *run)
{
	static char data[2 * sizeof(struct run_event)];
	struct child_event event;
	struct error err;

	while (run->session >= 0) {
		struct message message = { .data = data, .size = sizeof(data), .refuse_fds = true };

		/* A close with our last word unread is reported once, ahead of what was sent. */
		if (message_receive(run->session, &message, 0) < 0 &&
		    (errno != ECONNRESET || message_receive(run->session, &message, 0) < 0)) {
			if (errno != ETIMEDOUT)
				fd_close(&run->session);
			return;
		}
		if (message.type == WIRE_NOTICE && may_say(run))
			log_stderr("%.*s", (int)message.size, data);
		else if (message.type == WIRE_CHILD &&
			 messages_decode(&message, &event, FIELDS_TO_SHOW, &err) == 0)
			command_changed(run, event);
		else if (message.type == WIRE_TIMED_OUT)
			run->end.timed_out = true;
		else if (message.type == WIRE_EVENT)
			ask_callback(run, &message);
		else if (message.type == WIRE_TOTALS &&
			 messages_decode(&message, &run->end.totals, FIELDS_TO_SHOW, &err) < 0)
			give_up(run, &err);
	}
}

static int wait_for_event(struct run *run, int64_t deadline)
{
	struct pollfd sources[TERMINAL_SOURCES + 3] = { [TERMINAL_SOURCES] = { run->signals, POLLIN,
									       0 },
							{ run->session, POLLIN, 0 },
							{ run->callback.socket, POLLIN, 0 } };
	int64_t terminal_due = terminal_prepare(&run->terminal, sources);
	int64_t streams_due = streams_watch(run);
	int count = poll(sources, ARRAY_SIZE(sources),
			 clock_timeout_ms(MIN(deadline, MIN(terminal_due, streams_due))));
	struct error err;

	if (count < 0 && errno != EINTR) {
		error_format(&err, errno, "cannot wait for the command");
		give_up(run, &err);
		return -1;
	}
	/* The key is for the caller's whole job, as it would be if the terminal were not raw. */
	if (terminal_relay(&run->terminal, sources, run->pid))
		suspend(run, 0);
	read_signals(run);
	read_session(run);
	if (is_running(run) && run->session >= 0 && callback_check(&run->callback, &err) < 0)
		end_by_callback(run, &err);
	if (!is_running(run))
		callback_close(&run->callback);
	return 0;
}

static void take_nested_totals(struct run *run)
{
	struct run_totals *totals = &run->end.totals, own = *totals;
	struct error err;

	if (run->session < 0 || run_nested_close(run) < 0) {
		error_format(&err, 0, "the supervisor died, so the command was ended");
		give_up(run, &err);
		return;
	}
	read_session(run);
	totals->wall = own.wall;
	if (!totals->killed_by[0])
		memcpy(totals->killed_by, own.killed_by, sizeof(own.killed_by));
}

static void wait_nested(struct run *run)
{
	int64_t deadline = timeout_at(run);
	int64_t grace = MAX(spec_number(run->spec, SET_STOP_GRACE), 0);
	struct run_end *end = &run->end;
	bool supervised = run->session >= 0;

	while (is_running(run) && clock_now() < deadline && wait_for_event(run, deadline) == 0)
		;
	end->timed_out = is_running(run) && !end->failed;
	end->totals.wall = clock_now() - run->began;
	if (end->timed_out && may_say(run))
		log_stderr("ending this run: its timeout of %s has passed",
			   text_nanoseconds(deadline - run->began).text);
	if (!end->timed_out && run->spec->tallied)
		grace = 0;
	/* Once we are gone, what the command left behind would have no deadline and no budget. */
	if (deadline != NEVER || run->spec->tallied || supervised)
		run_end_tree(run, clock_add(clock_now(), grace));
	if (supervised)
		take_nested_totals(run);
}

static void wait_supervised(struct run *run)
{
	const struct run_end *end = &run->end;
	int64_t deadline;
	struct error err;

	/* After a timeout, with totals or with --user, the session closes once the tree is gone. */
	while (run->session >= 0 &&
	       (is_running(run) || end->timed_out || run->spec->tallied || run->other_user))
		if (wait_for_event(run, NEVER) < 0)
			return;
	/* Our own child may have ended just before the session did. */
	deadline = clock_now() + SECOND;
	while (is_running(run) && run->own_child && clock_now() < deadline)
		if (wait_for_event(run, deadline) < 0)
			return;
	if (run->spec->tallied ? end->totals.wall > 0 : end->timed_out || !is_running(run))
		return;
	error_format(&err, 0, "the supervisor died, so the command was ended");
	give_up(run, &err);
	(void)syscall(SYS_pidfd_send_signal, run->pidfd, SIGKILL, NULL, 0);
}

int run_wait(struct run *run)
{
	struct run_end *end = &run->end;
	struct error err;
	struct message failure = { .data = &err, .size = sizeof(err), .refuse_fds = true };
	bool failed;

	if (run->nested)
		wait_nested(run);
	else
		wait_supervised(run);
	if (run->own_child) {
		int64_t cpu = run_children_cpu(&end->totals.peak_memory) - run->cpu_before;

		end->totals.cpu = MAX(end->totals.cpu, cpu);
	}
	failed = end->failed;
	/* A command that a limit or the callback kept from starting has that for its verdict. */
	if (message_receive(run->launch, &failure, 0) == 0 && failure.type == WIRE_ERROR &&
	    !end->totals.ended_for[0])
		give_up(run, &err);
	if (failed || (is_running(run) && !end->timed_out))
		return EXIT_RUN_FAILED;
	if (end->timed_out)
		return EXIT_TIMEOUT;
	/* The status is the same whether or not the kill came in time. */
	if (end->totals.passed[0] && end->command.code == CLD_EXITED)
		return 128 + SIGKILL;
	return end->command.status + (end->command.code == CLD_EXITED ? 0 : 128);
}
