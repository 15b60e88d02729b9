/* Starting sandlock-supervisor for a new sandbox. */
#include "launch/supervisor.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/child.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/client.h"
#include "lib/wire/supervisor_setup.h"

#define PROGRAM "sandlock-supervisor"
/* Under a flood of connections, this is how many each caller waits behind. */
#define BACKLOG 128
#define CANNOT_START "cannot start the supervisor"
#define CANNOT_RUN "install sandlock again: cannot run %s"

static const char *const arguments[] = { PROGRAM, NULL };

/* True if nobody can change the file who could not also change the running command. */
static bool is_as_safe_as(const struct stat *file, const struct stat *command)
{
	bool same_group = file->st_gid == command->st_gid && (command->st_mode & S_IWGRP);

	return (file->st_uid == 0 || file->st_uid == command->st_uid) &&
	       (!(file->st_mode & S_IWGRP) || same_group) && !(file->st_mode & S_IWOTH);
}

/* A command that is not installed has its supervisor beside it. If so, this opens their folder. */
static int find_beside_command(int *folder, struct error *err)
{
	char self[PATH_MAX] = "";
	struct stat command, dir, program;
	AUTO_CLOSE int fd = -1;
	const char *path;

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return 0;
	path = dirname(self);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fstatat(fd, PROGRAM, &program, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (stat("/proc/self/exe", &command) < 0 || fstat(fd, &dir) < 0)
		return fail_errno(err, "cannot examine %s", path);
	if (!is_as_safe_as(&dir, &command) || !is_as_safe_as(&program, &command))
		return fail(
			err,
			"others could have replaced %s/" PROGRAM "; it must be no link, and it "
			"and its folder must be writable only by root and the owner of sandlock",
			path);
	*folder = take_fd(&fd);
	return 0;
}

/* The supervisor removes its own socket, so its group may write in the folder. */
static int share_dir(const struct address *address, int dir, gid_t group, struct error *err)
{
	struct stat status;

	if (fstat(dir, &status) < 0 ||
	    ((status.st_gid != group || (status.st_mode & 0777) != 0775) &&
	     (fchown(dir, 0, group) < 0 || fchmod(dir, 0775) < 0)))
		return fail_errno(err, "cannot give %s to the group of " SANDLOCK_ACCOUNT,
				  address->dir);
	return 0;
}

static int describe(struct supervisor_setup *setup, const struct spec *spec,
		    const struct address *address, struct error *err)
{
	struct rights system;

	text_format(setup->dir, sizeof(setup->dir), "%s", address->dir);
	text_format(setup->file, sizeof(setup->file), "%s", address->file);
	text_format(setup->user, sizeof(setup->user), "%s", spec->account.name);
	setup->uid = spec->account.uid;
	setup->gid = spec->account.gid;
	setup->limits_brk =
		spec_limited(spec, SET_MAX_MEMORY) && spec_number(spec, SET_CGROUP) != CGROUP_OFF;
	if (spec->kind == SPEC_RUN)
		return 0;
	if (!text_format(setup->state_dir, sizeof(setup->state_dir), "%s", spec->state_dir))
		return fail(err, "state_dir is too long; shorten it");
	if (system_account_find(&system, err) < 0)
		return -1;
	setup->system_uid = system.uid;
	setup->system_gid = system.gid;
	setup->keeps_history = spec->history > 0;
	setup->has_cpu_burst = spec_limited(spec, SET_CPU_BURST);
	return 0;
}

/* In the process that becomes the supervisor. `sockets` are the two ends of its line to us. */
static int fork_command(struct supervisor_setup *setup, const struct first_child *child,
			int sockets[2], struct error *err)
{
	/* Orphans then stay the supervisor's descendants too. The setting outlasts execve(). */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1L) < 0 || (setup->command = child_fork(NULL)) < 0)
		return fail_errno(err, "cannot start the command");
	if (setup->command > 0)
		return 0;
	fd_close(&sockets[0]);
	fd_close(&sockets[1]);
	for (size_t i = 0; i < SETUP_FD_COUNT; i++)
		fd_close(&setup->fds[i]);
	child->start(child->argument);
	_exit(EXIT_FAILURE);
}

/* Returns only on failure. `folder` is -1 for the installed program. */
static void execute(const struct supervisor_setup *setup, int folder, const int sockets[2],
		    struct error *err)
{
	const char *path = folder < 0 ? SANDLOCK_SUPERVISOR : PROGRAM;

	if (child_pass_fd(sockets[1], STDIN_FILENO) < 0 ||
	    messages_send(sockets[0], WIRE_SETUP, setup, 0) < 0) {
		error_format(err, errno, CANNOT_START);
		return;
	}
	execveat(folder, path, (char *const *)arguments, (char *const[]){ NULL }, 0);
	error_format(err, errno, CANNOT_RUN, path);
	/* Closing a socket on an unread message would lose our answer. */
	(void)recv(sockets[1], NULL, 0, MSG_DONTWAIT);
}

static pid_t start_for_run(struct supervisor_setup *setup, int folder,
			   const struct first_child *child, int sockets[2], struct error *err)
{
	pid_t pid = child_fork(NULL);

	if (pid != 0)
		return pid < 0 ? fail_errno(err, CANNOT_START) : pid;
	if (fork_command(setup, child, sockets, err) == 0)
		execute(setup, folder, sockets, err);
	if (wire_send_error(sockets[1], err, 0) < 0)
		log_system(LOG_ERR, "%s", err->text);
	_exit(EXIT_FAILURE);
}

/* A login has no command to fork first, so it is spared a copy of the helper's memory. */
static pid_t start_for_login(const struct supervisor_setup *setup, const int sockets[2],
			     struct error *err)
{
	pid_t pid;

	if (messages_send(sockets[0], WIRE_SETUP, setup, 0) < 0)
		return fail_errno(err, CANNOT_START);
	pid = child_spawn(&(struct child_program){ SANDLOCK_SUPERVISOR, arguments,
						   CHILD_FDS({ sockets[1], STDIN_FILENO }) });
	if (pid < 0 && (errno == EAGAIN || errno == ENOMEM))
		return fail_errno(err, CANNOT_START);
	return pid < 0 ? fail_errno(err, CANNOT_RUN, SANDLOCK_SUPERVISOR) : pid;
}

int supervisor_start(struct starting_supervisor *starting, const struct spec *spec,
		     const struct address *address, const struct address_lock *lock,
		     const struct first_child *child, struct error *err)
{
	struct supervisor_setup setup = { .release = SANDLOCK_VERSION };
	AUTO_CLOSE int folder = -1, listening = -1, ours = -1, theirs = -1;
	int dir = lock ? lock->dir : -1;
	pid_t pid;

	if (describe(&setup, spec, address, err) < 0 ||
	    (spec->kind == SPEC_LOGIN ? share_dir(address, dir, setup.system_gid, err)
				      : find_beside_command(&folder, err)) < 0)
		return -1;
	if (message_pair(&ours, &theirs) < 0)
		return fail_errno(err, "cannot make a socket for the supervisor");
	if (lock && (listening = address_listen(address, dir, BACKLOG, err)) < 0)
		return -1;
	setup.fds[SETUP_DIR] = dir;
	setup.fds[SETUP_SOCKET] = listening;
	pid = child ? start_for_run(&setup, folder, child, (int[]){ ours, theirs }, err)
		    : start_for_login(&setup, (int[]){ ours, theirs }, err);
	if (pid > 0) {
		*starting = (struct starting_supervisor){ pid, take_fd(&ours) };
		return 0;
	}
	if (lock)
		(void)unlinkat(dir, address->file, 0);
	return -1;
}

int supervisor_await(struct starting_supervisor *starting, const struct address *address,
		     const struct address_lock *lock, int64_t deadline, struct error *err)
{
	AUTO_CLOSE int socket = take_fd(&starting->socket);

	if (client_receive(socket, WIRE_OK, NULL, deadline, err) == 0)
		return take_fd(&socket);
	/* Its keeper, if it has one, removes the socket. Otherwise the next login finds it dead. */
	(void)kill(starting->pid, SIGKILL);
	if (lock && err->errnum != ETIMEDOUT)
		(void)unlinkat(lock->dir, address->file, 0);
	return -1;
}
