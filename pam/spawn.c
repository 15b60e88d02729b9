/* Running our programs: by absolute path, with an empty environment, and never waited for long. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/base/timeout.h"
#include "lib/policy/compiled.h"
#include "lib/protocol/holders.h"
#include "lib/protocol/messages.h"
#include "module.h"

#define HELPER_TIME (7 * SECOND)
#define EXIT_TIME SECOND

struct program {
	const char *path, *title;
};

static const struct program the_helper = { SANDLOCK_HELPER, "the helper" };
static const struct program the_command = { SANDLOCK_COMMAND, "the command" };
static const struct program the_compiler = { SANDLOCK_COMPILER, "the policy's compiler" };

static const char *const helper_argv[] = { "sandlock-helper", NULL };

static int check_program(const struct program *program, struct error *err)
{
	struct stat file;

	if (stat(program->path, &file) < 0)
		return fail(err, "cannot run %s %s: %s; reinstall sandlock", program->title,
			    program->path, strerror(errno));
	if (file.st_uid != 0 || (file.st_mode & (S_IWGRP | S_IWOTH)))
		return fail(err, "%s %s can be written by others than root; reinstall sandlock",
			    program->title, program->path);
	return 0;
}

int spawn_check_helper(struct error *err)
{
	return check_program(&the_helper, err);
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
static pid_t start(const struct program *program, const char *const *argv, int socket,
		   struct error *err)
{
	char *const environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid = -1;
	int errnum = posix_spawn_file_actions_init(&actions);

	if (!errnum && !(errnum = posix_spawnattr_init(&attributes))) {
		errnum = describe_start(&actions, &attributes, socket);
		if (!errnum)
			errnum = posix_spawn(&pid, program->path, &actions, &attributes,
					     (char *const *)argv, environment);
		posix_spawnattr_destroy(&attributes);
	}
	posix_spawn_file_actions_destroy(&actions);
	errno = errnum;
	return errnum ? fail_errno(err, "cannot run %s %s", program->title, program->path) : pid;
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

struct helper {
	const struct program *program;
	pid_t pid;
	int socket;
	int64_t deadline;
};

static int begin(struct helper *helper, const struct program *program, const char *const *argv,
		 struct error *err)
{
	AUTO_CLOSE int theirs = -1;

	helper->program = program;
	if (check_program(program, err) < 0)
		return -1;
	if (message_pair(&helper->socket, &theirs) < 0)
		return fail_errno(err, "cannot make a socket for %s", program->title);
	helper->deadline = clock_now() + timeout_under_load(HELPER_TIME);
	helper->pid = start(program, argv, theirs, err);
	if (helper->pid < 0)
		fd_close(&helper->socket);
	return helper->pid < 0 ? -1 : 0;
}

/* Passes the result on, with a better reason if the helper died without giving one. */
static int finish(struct helper *helper, int result, struct error *err)
{
	int status = reap(helper->pid,
			  result < 0 && err->errnum == ETIMEDOUT ? 0 : clock_now() + EXIT_TIME);

	fd_close(&helper->socket);
	if (result == 0 || err->errnum != ECONNRESET || status == 0)
		return result;
	if (WIFSIGNALED(status))
		return fail(err, "%s %s crashed (%s); reinstall sandlock", helper->program->title,
			    helper->program->path, strsignal(WTERMSIG(status)));
	return fail(err, "%s (%s exited with status %d)", err->text, helper->program->path,
		    WEXITSTATUS(status));
}

int spawn_for_ticket(const struct spec *spec, const struct wire_session *session,
		     struct ticket *ticket, struct error *err)
{
	AUTO_FREE char *data = NULL;
	struct helper helper;
	size_t size;

	if (spec_encode(spec, &data, &size, err) < 0 ||
	    begin(&helper, &the_helper, helper_argv, err) < 0)
		return -1;
	if (messages_send(helper.socket, WIRE_SESSION, session, helper.deadline) < 0 ||
	    message_send_blob(helper.socket, WIRE_SPEC, data, size, helper.deadline) < 0)
		return finish(&helper, fail_errno(err, "cannot write to the helper"), err);
	return finish(&helper, ticket_receive(helper.socket, ticket, helper.deadline, err), err);
}

void spawn_for_refusal(const struct spec *spec, const char *service, const char *reason,
		       int64_t suppressed)
{
	struct wire_refusal request = { .keep = spec->state_dir ? spec->history : -1,
					.suppressed = suppressed,
					.uid = spec->account.uid };
	struct helper helper;
	struct error ignored;

	text_format(request.user, sizeof(request.user), "%s",
		    spec->account.name ? spec->account.name : "");
	text_format(request.service, sizeof(request.service), "%s", service);
	text_format(request.reason, sizeof(request.reason), "%s", reason);
	text_format(request.state_dir, sizeof(request.state_dir), "%s",
		    spec->state_dir ? spec->state_dir : DEFAULT_STATE_DIR);
	if (begin(&helper, &the_helper, helper_argv, &ignored) < 0)
		return;
	if (message_send_data(helper.socket, WIRE_REFUSAL, &request, sizeof(request), 0) < 0)
		reap(helper.pid, 0);
	else
		reap(helper.pid, clock_now() + timeout_under_load(EXIT_TIME));
	fd_close(&helper.socket);
}

void spawn_for_new_holder(const char *conf, const char *name)
{
	const char *const argv[] = {
		"sandlock", HOLDERS_COMMAND, "--conf", conf, "--", name, NULL
	};
	struct helper helper;
	struct error ignored;

	if (begin(&helper, &the_command, argv, &ignored) < 0)
		return;
	reap(helper.pid, helper.deadline);
	fd_close(&helper.socket);
}

int spawn_for_attach(uid_t uid, int session, struct error *err)
{
	struct wire_attach request = { uid };
	struct message message = {
		WIRE_ATTACH, &request, sizeof(request), { session }, .fd_count = 1
	};
	struct message answer = { .refuse_fds = true };
	struct helper helper;

	if (begin(&helper, &the_helper, helper_argv, err) < 0)
		return -1;
	if (message_send(helper.socket, &message, helper.deadline) < 0)
		return finish(&helper, fail_errno(err, "cannot write to the helper"), err);
	return finish(
		&helper,
		wire_expect(helper.socket, WIRE_OK, &answer, "the helper", helper.deadline, err),
		err);
}

int spawn_for_policy(const char *conf, const char *last_good_for, char **data, size_t *size,
		     struct error *err)
{
	const char *const argv[] = { "sandlock-compiler", conf, last_good_for, NULL };
	struct message answer = { .refuse_fds = true };
	struct helper helper;
	int result;

	if (begin(&helper, &the_compiler, argv, err) < 0)
		return -1;
	result = wire_expect(helper.socket, WIRE_OK, &answer, "the policy's compiler",
			     helper.deadline, err);
	if (result == 0 && message_receive_blob(helper.socket, WIRE_OK, data, size,
						RECORDS_MAX_SIZE, helper.deadline) < 0)
		result = fail_errno(err, "cannot read the compiled policy");
	return finish(&helper, result, err);
}
