/*
 * Starting the command of a run. Its process is forked before the ticket exists, usually by the new
 * supervisor, and waits for the ticket on a socket.
 */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "cli/run/run.h"
#include "launch/prepare.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/enter/enter.h"

/* Time enough for a sandbox of the same name to be stopped, beyond its stop_grace. */
#define PREPARE_TIME (20 * SECOND)

struct launch {
	struct run *run;
	int ours, theirs;
};

static int enter(const struct run *run, struct ticket *ticket, struct error *err)
{
	if ((run->other_user && run_leave_caller(run, err) < 0) ||
	    streams_allow(ticket->fds[TICKET_LANDLOCK], err) < 0 ||
	    enter_walls(ticket, ENTRY_WORK, err) < 0 || enter_terminal(ticket, err) < 0)
		return -1;
	ticket_close(ticket);
	if (enter_rlimits(ticket, err) < 0 || (run->other_user && run_become_user(run, err) < 0))
		return -1;
	return ticket->drop_capabilities ? enter_drop_capabilities(err) : 0;
}

/* The socket closes on exec, so only a failure of ours can come through it. */
static _Noreturn void give_up(int socket, const struct error *err, int status)
{
	if (wire_send_error(socket, err, 0) < 0)
		log_stderr("%s", err->text);
	_exit(status);
}

/* Tells the front who we are, since it may not be our parent. */
static int announce(int socket, pid_t pid)
{
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
	struct message message = { WIRE_OK, &pid, sizeof(pid), { pidfd }, .fd_count = 1 };

	return pidfd < 0 ? -1 : message_send(socket, &message, NEVER);
}

/*
 * No process can move to another PID namespace, so a sibling takes over from this one. Returns in
 * that sibling, with the pid that it has outside. The supervisor takes it for the command once it
 * has entered. If it dies before that, our own exit ends the run.
 */
static pid_t move_to_pid_namespace(struct ticket *ticket)
{
	int *fds = ticket->fds, ours, theirs;
	pid_t pid;

	if (fds[TICKET_PID_NS] < 0)
		return getpid();
	if ((fds[TICKET_USER_NS] >= 0 && setns(fds[TICKET_USER_NS], CLONE_NEWUSER) < 0) ||
	    setns(fds[TICKET_PID_NS], CLONE_NEWPID) < 0 || message_pair(&ours, &theirs) < 0 ||
	    (pid = child_clone(CLONE_PARENT)) < 0)
		return -1;
	fd_close(&fds[TICKET_USER_NS]);
	if (pid == 0) {
		fd_close(&ours);
		/* Its end of the socket stays open until it executes the command. */
		return read(theirs, &pid, sizeof(pid)) == sizeof(pid) ? pid : -1;
	}
	fd_close(&theirs);
	if (write(ours, &pid, sizeof(pid)) == sizeof(pid))
		(void)!fd_wait(ours, POLLHUP, NEVER);
	_exit(EXIT_RUN_FAILED);
}

static _Noreturn void become_command(void *argument)
{
	static struct ticket ticket;
	struct launch *launch = argument;
	const struct run *run = launch->run;
	struct error err;
	pid_t pid;

	fd_close(&launch->ours);
	if (run->nested && run_nested_enter(run, &err) < 0)
		give_up(launch->theirs, &err, EXIT_RUN_FAILED);
	/* If no ticket comes, the front has failed and says why. */
	if (ticket_receive(launch->theirs, &ticket, NEVER, &err) < 0)
		_exit(EXIT_RUN_FAILED);
	if ((pid = move_to_pid_namespace(&ticket)) < 0 || announce(launch->theirs, pid) < 0) {
		error_format(&err, errno, "cannot start the command");
		give_up(launch->theirs, &err, EXIT_RUN_FAILED);
	}
	if (run_restore_signals(run) < 0) {
		error_format(&err, errno, "cannot restore the handling of signals");
		give_up(launch->theirs, &err, EXIT_RUN_FAILED);
	}
	if (enter(run, &ticket, &err) < 0)
		give_up(launch->theirs, &err, EXIT_RUN_FAILED);
	run_exec(run, &ticket);
	error_format(&err, errno, "cannot run %s", run->argv[0]);
	give_up(launch->theirs, &err, err.errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int catch_signals(struct run *run, struct error *err)
{
	static const int caught[] = { SIGHUP,  SIGINT,	SIGQUIT,  SIGTERM, SIGUSR1,
				      SIGUSR2, SIGALRM, SIGWINCH, SIGCONT, SIGTSTP,
				      SIGTTIN, SIGTTOU, SIGCHLD,  SIGPIPE };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&set, caught[i]);
	if (sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &run->on_child) < 0 ||
	    sigprocmask(SIG_BLOCK, &set, &run->signal_mask) < 0 ||
	    (run->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
		return fail_errno(err, "cannot catch signals");
	return 0;
}

static int prepare(struct run *run, struct launch *launch, struct ticket *ticket, struct error *err)
{
	struct first_child child = { become_command, launch };
	struct preparation how = { .session = { .service = "run",
						.tallied = run->spec->tallied,
						.other_user = run->other_user,
						.called_back = run->spec->called_back },
				   .name = run->name,
				   .command = run->argv[0],
				   .child = &child };
	struct tag tag;

	run->nested = tag_get(0, &tag);
	if (run->spec->tallied && run_reset_limits(run, ticket, err) < 0)
		return -1;
	if (run->other_user && terminal_open(&run->terminal, err) < 0)
		return -1;
	if (run->nested) {
		run->own_child = true;
		if (prctl(PR_SET_CHILD_SUBREAPER, 1L) < 0)
			return fail_errno(err, "cannot become the reaper of the command's orphans");
		if (prepare_nested_ticket(run->spec, run->argv[0], ticket, err) < 0)
			return -1;
		return run_nested_open(run, ticket, err);
	}
	how.deadline = clock_add(clock_now() + PREPARE_TIME,
				 MAX(spec_number(run->spec, SET_STOP_GRACE), 0));
	if (streams_plan(run, &how.view, err) < 0 ||
	    prepare_ticket(run->spec, &how, ticket, err) < 0)
		return -1;
	run->own_child = !how.started;
	return 0;
}

static int launch_command(struct run *run, struct launch *launch, struct ticket *ticket,
			  struct error *err)
{
	struct message hello = { .data = &run->pid, .size = sizeof(run->pid) };
	int64_t deadline = clock_now() + PREPARE_TIME;

	run->ticket = ticket;
	for (size_t i = 0; i < ticket->warning_count && !run->reports; i++)
		log_stderr("warning: %s", ticket->warnings[i]);
	if (run->own_child) {
		pid_t pid = child_fork(NULL);

		if (pid < 0)
			return fail_errno(err, "cannot start the command");
		if (pid == 0) {
			ticket_close(ticket);
			become_command(launch);
		}
	}
	fd_close(&launch->theirs);
	/* Keeps the command out of our memory and descriptors. Earlier, it would be inherited. */
	if (run->spec->tallied && prctl(PR_SET_DUMPABLE, 0L) < 0)
		return fail_errno(err, "cannot shield the report from the command");
	streams_let_go(run);
	run->began = clock_now();
	run->cpu_before = run_children_cpu(NULL);
	if (ticket_send(launch->ours, ticket, deadline) < 0)
		return fail_errno(err, "cannot start the command");
	if (wire_expect(launch->ours, WIRE_OK, &hello, "the command's process", deadline, err) < 0)
		return -1;
	run->pidfd = hello.fds[0];
	run->launch = take_fd(&launch->ours);
	if (!run->nested)
		run->session = take_fd(&ticket->fds[TICKET_SESSION]);
	return 0;
}

int run_start(struct run *run, struct error *err)
{
	static struct ticket ticket;
	struct launch launch = { run, -1, -1 };
	int result = -1;

	ticket_init(&ticket);
	run->session = -1;
	if (message_pair(&launch.ours, &launch.theirs) < 0)
		return fail_errno(err, "cannot make a socket for the command");
	if (run_adopt_path(run, err) == 0 && catch_signals(run, err) == 0 &&
	    prepare(run, &launch, &ticket, err) == 0)
		result = launch_command(run, &launch, &ticket, err);
	ticket_close(&ticket);
	fd_close(&launch.ours);
	fd_close(&launch.theirs);
	return result;
}
