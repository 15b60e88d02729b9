/* Ending a sandbox whose supervisor hangs or is dead. */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "cli/action/action.h"
#include "launch/leftovers.h"
#include "lib/base/identity.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"

#define LOOK_PAUSE (10 * MSEC)
/* A supervisor has its socket before any other descriptor, so it is among the first. */
#define MOST_DESCRIPTORS 256

int stop_clear_dead(struct target *target, const char *state_dir, struct error *err)
{
	int ended;

	if (geteuid() != 0 && !target_is_run(target))
		return fail(err,
			    "its supervisor has died, and only root or a new login can clear it");
	ended = leftovers_clear(&target->address, state_dir, clock_now() + QUERY_TIMEOUT, err);
	if (ended < 0 && err->errnum != ESRCH)
		return -1;
	target->state = TARGET_STOPPED;
	target->outcome = (struct outcome){ .processes = (uint32_t)MAX(ended, 0),
					    .whole = true,
					    .reason = REASON_SUPERVISOR_DIED };
	return 0;
}

static bool is_listener(int fd, const struct address *address)
{
	struct sockaddr_un bound = { 0 };
	socklen_t size = sizeof(bound), flag_size = sizeof(int);
	int listens = 0;

	return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_size) == 0 && listens &&
	       getsockname(fd, (void *)&bound, &size) == 0 && bound.sun_family == AF_UNIX &&
	       strncmp(bound.sun_path, address->socket.sun_path, sizeof(bound.sun_path)) == 0;
}

static bool holds_socket(pid_t pid, int pidfd, const struct address *address)
{
	AUTO_CLOSEDIR DIR *fds = opendir(proc_path(pid, "fd").text);
	int number;

	for (int i = 0; i < MOST_DESCRIPTORS && fds && (number = proc_next_number(fds)) >= 0; i++) {
		char name[16], link[sizeof("socket:")] = "";
		AUTO_CLOSE int fd = -1;

		/* Closing our copy of a file on a user's own file system could wait for ever. */
		text_format(name, sizeof(name), "%d", number);
		if (readlinkat(dirfd(fds), name, link, sizeof(link) - 1) < 0 ||
		    strcmp(link, "socket:") != 0)
			continue;
		fd = (int)syscall(SYS_pidfd_getfd, pidfd, number, 0);
		if (fd >= 0 && is_listener(fd, address))
			return true;
	}
	return false;
}

/*
 * Neither a report nor the socket's credentials can be relied on for the pid: the first may be a
 * lie, and the second names whoever made the socket. So it is the process of the right account that
 * listens there. The pidfd is taken first, so the checks and the signal concern one process.
 */
static int open_supervisor(const struct address *address, uid_t uid, pid_t *pid)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");

	while (proc && (*pid = proc_next_number(proc)) >= 0) {
		AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, *pid, 0);
		struct proc_status status;
		struct proc_stat stat;

		if (pidfd >= 0 && proc_stat(*pid, &stat) &&
		    strcmp(stat.command, SUPERVISOR_COMMAND) == 0 && proc_status(*pid, &status) &&
		    status.uid == uid && holds_socket(*pid, pidfd, address))
			return take_fd(&pidfd);
	}
	return -1;
}

/* The keeper removes the socket last of all. A new login may then put another in its place. */
static bool socket_goes(const char *path, const struct stat *before)
{
	int64_t deadline = clock_now() + QUERY_TIMEOUT;
	struct stat now;

	while (lstat(path, &now) == 0 && path_same_file(before, &now)) {
		if (clock_now() >= deadline)
			return false;
		clock_pause(LOOK_PAUSE);
	}
	return true;
}

int stop_by_force(struct target *target, struct error *err)
{
	const struct address *address = &target->address;
	struct rights owner = { .uid = address->uid };
	AUTO_CLOSE int pidfd = -1;
	struct stat socket;
	pid_t pid = 0;

	if (!target_is_run(target) && system_account_find(&owner, err) < 0)
		return -1;
	if (lstat(address->socket.sun_path, &socket) < 0)
		return fail_errno(err, "cannot look at %s", address->socket.sun_path);
	pidfd = open_supervisor(address, owner.uid, &pid);
	if (pidfd < 0)
		return fail(err,
			    "nothing answers at %s, and no supervisor is seen to listen there "
			    "(looking needs CAP_SYS_PTRACE); find the process with `ss -xlp`",
			    address->socket.sun_path);
	if (syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0) < 0)
		return fail_errno(err, "cannot kill its supervisor, process %d", pid);
	action_log("stop", target->account.name, address->name, "scope=all killed_supervisor=%d",
		   pid);
	if (!socket_goes(address->socket.sun_path, &socket))
		return fail(err,
			    "its supervisor, process %d, was killed, but the keeper has not "
			    "finished; see `ps -C sandlock-keeper`, then run `sandlock sweep`",
			    pid);
	target->state = TARGET_STOPPED;
	target->outcome = (struct outcome){ .whole = true, .reason = REASON_SUPERVISOR_KILLED };
	return 0;
}
