/* Running the helper: by absolute path, with an empty environment, and never waited for long. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "module.h"

#define HELPER_TIME (7 * SECOND)
#define EXIT_TIME SECOND

int spawn_check_helper(struct error *err)
{
	struct stat file;

	if (stat(SANDLOCK_HELPER, &file) < 0)
		return fail(err,
			    "cannot run the helper " SANDLOCK_HELPER ": %s; reinstall sandlock",
			    strerror(errno));
	if (file.st_uid != 0 || (file.st_mode & (S_IWGRP | S_IWOTH)))
		return fail(err, "the helper " SANDLOCK_HELPER
				 " can be written by others than root; reinstall sandlock");
	return 0;
}

static int describe_start(posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes,
			  int socket)
{
	/* Its own session: no terminal can stop it, and we can kill it with its children. */
	const short flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
	int errnum = posix_spawn_file_actions_adddup2(actions, socket, WIRE_HELPER_FD);
	sigset_t all, none;

	sigfillset(&all);
	sigemptyset(&none);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && !errnum; fd++)
		errnum = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
	if (!errnum)
		errnum = posix_spawnattr_setsigdefault(attributes, &all);
	if (!errnum)
		errnum = posix_spawnattr_setsigmask(attributes, &none);
	return errnum ? errnum : posix_spawnattr_setflags(attributes, flags);
}

/* posix_spawn() runs no fork handlers, ours or the host's. */
static pid_t start(int socket, struct error *err)
{
	char *const argv[] = { (char[]){ "sandlock-helper" }, NULL };
	char *const environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid = -1;
	int errnum = posix_spawn_file_actions_init(&actions);

	if (!errnum && !(errnum = posix_spawnattr_init(&attributes))) {
		errnum = describe_start(&actions, &attributes, socket);
		if (!errnum)
			errnum = posix_spawn(&pid, SANDLOCK_HELPER, &actions, &attributes, argv,
					     environment);
		posix_spawnattr_destroy(&attributes);
	}
	posix_spawn_file_actions_destroy(&actions);
	errno = errnum;
	return errnum ? fail_errno(err, "cannot run the helper " SANDLOCK_HELPER) : pid;
}

/* login ends its session when any child exits, so none may be left. Returns the wait status. */
static int reap(pid_t pid, int64_t deadline)
{
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	int status = 0;

	if ((pidfd < 0 || fd_wait(pidfd, POLLIN, deadline) < 0) &&
	    waitpid(pid, &status, WNOHANG) == 0) {
		(void)kill(-pid, SIGKILL);
		/* Stuck in the kernel, perhaps on a dead file server: better a zombie than a hang.
		 */
		if (pidfd >= 0 && fd_wait(pidfd, POLLIN, clock_now() + EXIT_TIME) < 0)
			return 0;
	}
	/* ECHILD: the host ignores SIGCHLD, or has reaped it for us. */
	(void)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status;
}

static int converse(int socket, const struct spec *spec, const struct wire_session *session,
		    struct ticket *ticket, struct error *err)
{
	int64_t deadline = clock_now() + HELPER_TIME;
	AUTO_FREE char *data = NULL;
	size_t size;

	if (spec_encode(spec, &data, &size, err) < 0)
		return -1;
	if (message_send_data(socket, WIRE_SESSION, session, sizeof(*session), deadline) < 0 ||
	    message_send_blob(socket, WIRE_SPEC, data, size, deadline) < 0)
		return fail_errno(err, "cannot write to the helper");
	return ticket_receive(socket, ticket, deadline, err);
}

int spawn_helper(const struct spec *spec, const struct wire_session *session, struct ticket *ticket,
		 struct error *err)
{
	AUTO_CLOSE int ours = -1;
	AUTO_CLOSE int theirs = -1;
	int result, status;
	pid_t pid;

	if (spawn_check_helper(err) < 0)
		return -1;
	if (message_pair(&ours, &theirs) < 0)
		return fail_errno(err, "cannot make a socket for the helper");
	pid = start(theirs, err);
	fd_close(&theirs);
	if (pid < 0)
		return -1;
	result = converse(ours, spec, session, ticket, err);
	status = reap(pid, result < 0 && err->errnum == ETIMEDOUT ? 0 : clock_now() + EXIT_TIME);
	if (result == 0 || err->errnum != ECONNRESET || status == 0)
		return result;
	if (WIFSIGNALED(status))
		return fail(err, "the helper " SANDLOCK_HELPER " crashed (%s); reinstall sandlock",
			    strsignal(WTERMSIG(status)));
	return fail(err, "%s (" SANDLOCK_HELPER " exited with status %d)", err->text,
		    WEXITSTATUS(status));
}
