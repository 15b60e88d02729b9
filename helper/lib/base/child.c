/* Starting a child and waiting for it. */
#include "lib/base/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/message.h"

#define DYING_TIME SECOND

/* These two return an errno, as the functions that they call do. */
static int describe_files(posix_spawn_file_actions_t *actions, const struct child_program *program)
{
	int errnum =
		program->dir ? posix_spawn_file_actions_addfchdir_np(actions, *program->dir) : 0;

	for (size_t i = 0; i < program->fd_count && !errnum; i++) {
		struct child_fd fd = program->fds[i];

		if (fd.from == CHILD_NULL)
			errnum = posix_spawn_file_actions_addopen(actions, fd.to, "/dev/null",
								  O_RDWR, 0);
		else
			errnum = posix_spawn_file_actions_adddup2(actions, fd.from, fd.to);
	}
	if (!errnum && program->only_stdio)
		errnum = posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
	return errnum;
}

static int describe_process(posix_spawnattr_t *attributes, const struct child_program *program)
{
	short flags = program->own_session ? POSIX_SPAWN_SETSID : 0;
	sigset_t all, none;
	int errnum;

	sigfillset(&all);
	sigemptyset(&none);
	if (program->reset_signals)
		flags |= POSIX_SPAWN_SETSIGDEF;
	if (program->reset_signals || program->blocked)
		flags |= POSIX_SPAWN_SETSIGMASK;
	errnum = posix_spawnattr_setsigdefault(attributes, &all);
	if (!errnum)
		errnum = posix_spawnattr_setsigmask(attributes,
						    program->blocked ? program->blocked : &none);
	return errnum ? errnum : posix_spawnattr_setflags(attributes, flags);
}

pid_t child_spawn(const struct child_program *program)
{
	char *const empty[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid = -1;
	int errnum;

	if ((errno = posix_spawn_file_actions_init(&actions)))
		return -1;
	if (!(errnum = posix_spawnattr_init(&attributes))) {
		if (!(errnum = describe_files(&actions, program)) &&
		    !(errnum = describe_process(&attributes, program)))
			errnum = (program->search ? posix_spawnp : posix_spawn)(
				&pid, program->path, &actions, &attributes,
				(char *const *)program->argv,
				program->environment ? program->environment : empty);
		posix_spawnattr_destroy(&attributes);
	}
	posix_spawn_file_actions_destroy(&actions);
	errno = errnum;
	return errnum ? -1 : pid;
}

pid_t child_fork(int *socket)
{
	AUTO_CLOSE int parents = -1, childs = -1;
	pid_t pid;

	if (socket && message_pair(&parents, &childs) < 0)
		return -1;
	pid = fork();
	if (socket && pid >= 0)
		*socket = take_fd(pid ? &parents : &childs);
	return pid;
}

pid_t child_clone(unsigned long flags)
{
#ifdef __s390__
	return (pid_t)syscall(SYS_clone, 0L, flags | SIGCHLD, 0L, 0L, 0L);
#else
	return (pid_t)syscall(SYS_clone, flags | SIGCHLD, 0L, 0L, 0L, 0L);
#endif
}

int child_detach(const int *keep, size_t count)
{
	sigset_t blocked;

	/* Blocked and not ignored: Debian 12's pasta does not start if it is ignored. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGPIPE);
	if (setsid() < 0 || chdir("/") < 0 || signal(SIGPIPE, SIG_DFL) == SIG_ERR ||
	    sigprocmask(SIG_SETMASK, &blocked, NULL) < 0 || fd_silence_stdio() < 0)
		return -1;
	return fd_close_others(keep, count);
}

int child_pass_fd(int fd, int number)
{
	return dup2(fd, number) < 0 ? -1 : fcntl(number, F_SETFD, 0);
}

int child_wait(pid_t pid)
{
	int status = 0;

	return pid <= 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? -1 : status;
}

bool child_reap(pid_t pid, int64_t deadline, int *status)
{
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	bool late;

	*status = 0;
	late = (pidfd < 0 || fd_wait(pidfd, POLLIN, deadline) < 0) &&
	       waitpid(pid, status, WNOHANG) == 0;
	if (late) {
		(void)kill(-pid, SIGKILL);
		/* Stuck in the kernel, as on a dead file server: better a zombie than a hang. */
		if (pidfd >= 0 && fd_wait(pidfd, POLLIN, clock_now() + DYING_TIME) < 0)
			return false;
	}
	/* ECHILD: the host ignores SIGCHLD, or has reaped it for us. */
	(void)TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
	return !late;
}

int child_ask(bool (*question)(const void *context), const void *context, int64_t deadline)
{
	pid_t pid = child_fork(NULL);
	int status;

	if (pid == 0)
		_exit(setsid() >= 0 && question(context));
	if (pid < 0)
		return -1;
	if (child_reap(pid, deadline, &status))
		return WIFEXITED(status) && WEXITSTATUS(status) == 1;
	errno = ETIMEDOUT;
	return -1;
}

void own_limits_lift(void)
{
	static const int shed[] = { RLIMIT_AS,	  RLIMIT_CPU,	     RLIMIT_DATA,  RLIMIT_FSIZE,
				    RLIMIT_NPROC, RLIMIT_SIGPENDING, RLIMIT_NOFILE };

	for (size_t i = 0; i < ARRAY_SIZE(shed); i++) {
		rlim_t most = shed[i] == RLIMIT_NOFILE ? 1 << 20 : RLIM_INFINITY;
		struct rlimit limit = { most, most };

		if (setrlimit(shed[i], &limit) < 0 && getrlimit(shed[i], &limit) == 0) {
			limit.rlim_cur = limit.rlim_max;
			(void)setrlimit(shed[i], &limit);
		}
	}
}
