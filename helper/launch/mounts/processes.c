/*
 * A /proc of the sandbox's own: for hide_processes, and for a graded run, which also gets a PID
 * namespace. Its first process only collects orphans. The command stays the supervisor's child.
 */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "lib/base/caps.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/mount.h"
#include "lib/base/proc.h"

/* A pid is added to this. No account has such a uid: many programs take it for negative. */
#define UNUSED_UIDS 0xff000000U

static int make_proc(void)
{
	/* Unlike "invisible", this makes no exception for the members of group 0. */
	return mount_new("proc", MOUNT_OPTIONS("source", "proc", "hidepid", "ptraceable"),
			 MOUNT_INERT | MOUNT_ATTR_NOEXEC);
}

/*
 * The kernel counts tasks, queued signals, message queues and inotify for each uid of a user
 * namespace, and again for the namespace's owner. So the owner must be the run's alone.
 */
static int make_counting_namespace(uid_t owner)
{
	if (identity_set_uids((uid_t)-1, owner, (uid_t)-1) < 0 ||
	    caps_switch(CAP_SYS_ADMIN, true) < 0 || unshare(CLONE_NEWUSER) < 0)
		return -1;
	return open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
}

/* It tells the supervisor what the orphans have used. Its exit kills the namespace's processes. */
static _Noreturn void collect_orphans(int supervisor)
{
	struct pollfd sources[] = { { supervisor, POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct signalfd_siginfo signal;
	struct rusage usage;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	if (sigprocmask(SIG_BLOCK, &set, NULL) < 0 || (sources[1].fd = signalfd(-1, &set, 0)) < 0)
		_exit(EXIT_FAILURE);
	for (;;) {
		while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
			;
		if (getrusage(RUSAGE_CHILDREN, &usage) == 0)
			(void)send(supervisor, &usage, sizeof(usage), MSG_DONTWAIT | MSG_NOSIGNAL);
		if (sources[0].revents || TEMP_FAILURE_RETRY(poll(sources, 2, -1)) < 0 ||
		    (sources[1].revents && read(sources[1].fd, &signal, sizeof(signal)) < 0))
			_exit(EXIT_SUCCESS);
	}
}

/* It answers with an errno, or with the PID namespace, its /proc, and perhaps a user namespace. */
static _Noreturn void become_init(int socket, uid_t owner)
{
	int errnum = 0;
	struct message answer = { WIRE_OK, &errnum, sizeof(errnum), .fd_count = 2 };
	int *fds = answer.fds;

	(void)prctl(PR_SET_NAME, "sandlock-init");
	if (child_detach(&socket, 1) < 0 ||
	    (fds[0] = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC)) < 0 ||
	    (fds[1] = make_proc()) < 0) {
		errnum = errno;
		answer.fd_count = 0;
	} else if (owner && (fds[2] = make_counting_namespace(owner)) >= 0) {
		answer.fd_count++;
	}
	/* It is outside the walls, so the command must not be able to trace it. */
	if (prctl(PR_SET_DUMPABLE, 0L) < 0 || caps_set(&(struct caps){ 0 }) < 0 ||
	    message_send(socket, &answer, NEVER) < 0 || errnum)
		_exit(EXIT_FAILURE);
	message_close_fds(&answer);
	collect_orphans(socket);
}

/* Every id stays what it is. */
static bool map_ids(pid_t pid)
{
	return fd_write_file(AT_FDCWD, proc_path(pid, "uid_map").text, "0 0 %u", UINT32_MAX) == 0 &&
	       fd_write_file(AT_FDCWD, proc_path(pid, "gid_map").text, "0 0 %u", UINT32_MAX) == 0;
}

int processes_enter(int namespace)
{
	unsigned int seconds_left = alarm(0);
	pid_t pid = setns(namespace, CLONE_NEWPID) < 0 ? -1 : child_fork(NULL);
	int status;

	if (pid <= 0) {
		alarm(seconds_left);
		return pid;
	}
	status = child_wait(pid);
	_exit(status >= 0 && WIFEXITED(status) ? WEXITSTATUS(status) : EINTR);
}

/* No setting asks for the namespace, so only a host that is short of something refuses the run. */
static int do_without(struct builder *b)
{
	return lookup_was_starved(errno) || errno == EAGAIN
		       ? fail_errno(b->err, "cannot make the run's PID namespace")
		       : 0;
}

int processes_isolate(struct builder *b)
{
	/* In a user namespace, setuid programs would not work. */
	bool counts_apart = builder_is_for_another(b) && spec_number(b->spec, SET_NO_NEW_PRIVS);
	uid_t owner = counts_apart ? UNUSED_UIDS + (uid_t)getppid() : 0;
	int errnum = 0, *fds = b->ticket->fds;
	struct message answer = { .data = &errnum, .size = sizeof(errnum) };
	AUTO_CLOSE int ours = -1, theirs = -1;
	pid_t pid;

	if (!builder_keeps_apart(b) || !b->has_mounts)
		return 0;
	if (message_pair(&ours, &theirs) < 0 || (pid = child_clone(CLONE_NEWPID)) < 0)
		return do_without(b);
	if (pid == 0)
		become_init(theirs, owner);
	fd_close(&theirs);
	if (message_receive(ours, &answer, NEVER) < 0)
		return fail_errno(b->err, "cannot start the first process of the run's namespace");
	if ((errno = errnum))
		return do_without(b);
	fds[TICKET_PID_NS] = take_fd(&answer.fds[0]);
	b->proc = take_fd(&answer.fds[1]);
	if (answer.fd_count > 2 && map_ids(pid))
		fds[TICKET_COUNTING_NS] = take_fd(&answer.fds[2]);
	message_close_fds(&answer);
	b->walls->shared.fds[SHARED_INIT] = take_fd(&ours);
	b->walls->plan.own_pids = true;
	/* The later steps need /proc/self, which the new /proc has only for its own processes. */
	return processes_enter(fds[TICKET_PID_NS]) < 0
		       ? fail_errno(b->err, "cannot enter the run's PID namespace")
		       : 0;
}

int processes_hide(struct builder *b)
{
	bool hides = spec_number(b->spec, SET_HIDE_PROCESSES);
	AUTO_CLOSE int proc = take_fd(&b->proc);

	if (!hides && proc < 0)
		return 0;
	if (!b->has_mounts)
		return builder_cannot(b, SET_HIDE_PROCESSES, b->no_mounts);
	if (proc < 0 && (proc = make_proc()) < 0 && (errno == EPERM || errno == EACCES))
		return builder_cannot(b, SET_HIDE_PROCESSES,
				      "only the host's root may mount a /proc");
	if (proc < 0 || mount_replace(proc, AT_FDCWD, "/proc") < 0)
		return fail_errno(b->err, "cannot mount the sandbox's own /proc");
	/* The names of an account's keys outlast its processes, and could hold notes. */
	return hides ? denied_close_one(b, "/proc/keys") : 0;
}
