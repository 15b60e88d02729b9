/* A supervisor from fork to exit. */
#include "supervisor/start.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/caps.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/protocol/client.h"
#include "supervisor/budget/backend.h"
#include "supervisor/harden.h"
#include "supervisor/inputs/control.h"
#include "supervisor/inputs/traps.h"
#include "supervisor/logins/ending.h"
#include "supervisor/logins/lasting.h"
#include "supervisor/logins/network.h"
#include "supervisor/loop.h"
#include "supervisor/state/keeper.h"
#include "supervisor/state/notice.h"
#include "supervisor/state/recorder.h"

/* Under a flood of connections, this is how many each caller waits behind. */
#define BACKLOG 128

struct start_arguments {
	const struct spec *spec;
	const struct address *address;
	const struct first_child *child;
	struct system_account system; /* for the logins of an account */
	int dir, socket, starter;
};

static int init_state(struct sandbox *sandbox, const struct start_arguments *arguments,
		      struct error *err)
{
	*sandbox = (struct sandbox){ .address = *arguments->address,
				     .dir = arguments->dir,
				     .began = clock_now(),
				     .began_unix = time(NULL),
				     .narrowed = BUDGET_UNLIMITED,
				     .budget = BUDGET_UNLIMITED,
				     .keeper_pipe = -1 };
	text_format(sandbox->user, sizeof(sandbox->user), "%s", arguments->spec->account.name);
	/* With `run --user` the socket is root's, and the processes are the account's. */
	sandbox->address.uid = arguments->spec->account.uid;
	sandbox->course.state_dir = sandbox_is_run(sandbox) ? NULL : arguments->spec->state_dir;
	sandbox->can_throttle = sandbox_is_run(sandbox) || caps_have(CAP_SYS_PTRACE);
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		sandbox->shared.fds[i] = -1;
	/* An unnamed run may have no socket. */
	if (arguments->dir < 0
		    ? getrandom(&sandbox->id, sizeof(sandbox->id), 0) < 0
		    : address_sandbox(arguments->address, arguments->dir, &sandbox->id) < 0)
		return fail_errno(err, "cannot give the sandbox a number");
	return 0;
}

static int fork_first_child(struct sandbox *sandbox, const struct start_arguments *arguments,
			    struct error *err)
{
	int ours[] = { arguments->dir, arguments->socket, arguments->starter };

	/* Orphans then stay our descendants too. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1L) < 0 || (sandbox->command = fork()) < 0)
		return fail_errno(err, "cannot start the command");
	if (sandbox->command > 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
		fd_close(&ours[i]);
	arguments->child->start(arguments->child->argument);
	_exit(EXIT_FAILURE);
}

static int set_up(struct sandbox *sandbox, const struct start_arguments *arguments,
		  struct error *err)
{
	int kept[] = { arguments->dir, arguments->socket, arguments->starter };

	if (init_state(sandbox, arguments, err) < 0 ||
	    (arguments->child && fork_first_child(sandbox, arguments, err) < 0) ||
	    harden_detach(err) < 0)
		return -1;
	/* One of the host's would keep ssh from returning for as long as the sandbox lives. */
	if (fd_close_others(kept, ARRAY_SIZE(kept)) < 0)
		return fail_errno(err, "the supervisor cannot close its caller's descriptors");
	recorder_open(arguments->spec);
	traps_setup();
	if (lasting_open(sandbox, arguments->spec, arguments->system.gid, err) < 0 ||
	    loop_setup(sandbox, err) < 0)
		return -1;
	if (control_setup(sandbox, arguments->socket, arguments->starter) < 0)
		return fail_errno(err, "the supervisor cannot listen");
	if (harden_drop_privileges(sandbox_is_run(sandbox) ? NULL : &arguments->system,
				   arguments->spec, err) < 0 ||
	    harden_filter(err) < 0)
		return -1;
	malloc_trim(0);
	if (keeper_start(sandbox) == 0)
		return 0;
	if (errno != EAGAIN)
		return fail_errno(err, "cannot start the keeper");
	return fail(err, "cannot start the keeper: there are too many processes; if limits.conf "
			 "sets `nproc`, use max_tasks in its place");
}

static void finish_log(const struct sandbox *sandbox)
{
	size_t lost = log_finish();
	char pairs[32];

	text_format(pairs, sizeof(pairs), "records=%zu", lost);
	if (lost > 0)
		recorder_event(sandbox, "log-loss", pairs);
}

static _Noreturn void supervise(const struct start_arguments *arguments)
{
	static struct sandbox sandbox;
	struct error err;

	log_defer();
	if (set_up(&sandbox, arguments, &err) < 0) {
		if (wire_send_error(arguments->starter, &err, 0) < 0)
			log_system(LOG_ERR, "%s", err.text);
		_exit(EXIT_FAILURE);
	}
	/* After a failure here the keeper ends the sandbox. */
	if (message_send_data(arguments->starter, WIRE_OK, NULL, 0, 0) < 0 ||
	    loop_run(&sandbox) < 0) {
		log_system(LOG_ERR, "the supervisor cannot go on: %s", strerror(errno));
		_exit(EXIT_FAILURE);
	}
	lasting_close(&sandbox);
	network_end();
	ending_report_outcome(&sandbox);
	/* Refusals have records of their own, whose rate is limited. */
	if (sandbox.command_login)
		notice_log(&sandbox, LOG_INFO, "exit",
			   "seconds=%" PRId64 " peak_memory=%" PRId64
			   " peak_processes=%zu cpu_seconds=%.2f",
			   (clock_now() - sandbox.began) / SECOND, sandbox.memory.peak,
			   sandbox.members.peak, (double)sandbox.cpu.total / SECOND);
	sandbox.backend->close();
	keeper_dismiss(&sandbox);
	if (arguments->dir >= 0 && unlinkat(arguments->dir, arguments->address->file, 0) < 0)
		log_system(LOG_WARNING, "cannot remove %s: %s", arguments->address->socket.sun_path,
			   strerror(errno));
	finish_log(&sandbox);
	_exit(EXIT_SUCCESS);
}

/* The supervisor removes its own socket, so its group may write in the folder. */
static int share_dir(int dir, const struct start_arguments *arguments, struct error *err)
{
	struct stat status;

	if (fstat(dir, &status) < 0 ||
	    ((status.st_gid != arguments->system.gid || (status.st_mode & 0777) != 0775) &&
	     (fchown(dir, 0, arguments->system.gid) < 0 || fchmod(dir, 0775) < 0)))
		return fail_errno(err, "cannot give %s to the group of " SANDLOCK_ACCOUNT,
				  arguments->address->dir);
	return 0;
}

/* Only the account and root can even connect. */
static int listen_at(const struct address *address, int dir, struct error *err)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	mode_t mask = umask(0177);
	bool bound =
		fd >= 0 && bind(fd, (const void *)&address->socket, sizeof(address->socket)) == 0;

	umask(mask);
	if (bound && listen(fd, BACKLOG) == 0 &&
	    fchownat(dir, address->file, address->uid, (gid_t)-1, AT_SYMLINK_NOFOLLOW) == 0)
		return take_fd(&fd);
	error_format(err, errno, "cannot listen at %s", address->socket.sun_path);
	if (bound)
		(void)unlinkat(dir, address->file, 0);
	return -1;
}

int supervisor_start(struct starting_supervisor *starting, const struct spec *spec,
		     const struct address *address, const struct address_lock *lock,
		     const struct first_child *child, struct error *err)
{
	struct start_arguments arguments = { spec, address, child, .dir = lock ? lock->dir : -1 };
	AUTO_CLOSE int listening = -1;
	AUTO_CLOSE int ours = -1;
	AUTO_CLOSE int theirs = -1;
	pid_t pid;

	if (spec->kind == SPEC_LOGIN && (system_account_find(&arguments.system, err) < 0 ||
					 share_dir(arguments.dir, &arguments, err) < 0))
		return -1;
	if (message_pair(&ours, &theirs) < 0)
		return fail_errno(err, "cannot make a socket for the supervisor");
	if (lock && (listening = listen_at(address, lock->dir, err)) < 0)
		return -1;
	arguments.socket = listening;
	arguments.starter = theirs;
	pid = fork();
	if (pid == 0) {
		fd_close(&ours);
		supervise(&arguments);
	}
	if (pid > 0) {
		*starting = (struct starting_supervisor){ pid, take_fd(&ours) };
		return 0;
	}
	error_format(err, errno, "cannot start the supervisor");
	if (lock)
		(void)unlinkat(lock->dir, address->file, 0);
	return -1;
}

int supervisor_await(struct starting_supervisor *starting, const struct address *address,
		     const struct address_lock *lock, int64_t deadline, struct error *err)
{
	AUTO_CLOSE int socket = take_fd(&starting->socket);

	if (client_expect_ok(socket, deadline, err) == 0)
		return take_fd(&socket);
	/* Its keeper, if it has one, removes the socket. Otherwise the next login finds it dead. */
	(void)kill(starting->pid, SIGKILL);
	if (lock && err->errnum != ETIMEDOUT)
		(void)unlinkat(lock->dir, address->file, 0);
	return -1;
}
