/* The confinement sequence, top to bottom. */
#include "lib/enter/enter.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "lib/base/caps.h"
#include "lib/base/clock.h"
#include "lib/base/landlock.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/timeout.h"
#include "lib/sandbox/traps.h"
#include "lib/wire/wire.h"

/* Linux 5.19. */
#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

#define INTRODUCTION_TIMEOUT (8 * SECOND)
/* The module has to stay small, and these only make system calls. */
#define FOR_SIZE __attribute__((cold))

static int enter_namespace(int fd, int type, const char *name, struct error *err)
{
	if (fd >= 0 && setns(fd, type) < 0)
		return fail_errno(err, "cannot enter the sandbox's %s namespace", name);
	return 0;
}

FOR_SIZE static int enter_namespaces(const int *fds, struct error *err)
{
	AUTO_CLOSE int back = -1;
	char cwd[PATH_MAX];
	/* setns() moves to the root. The way back is by path: a descriptor would lead outside. */
	bool go_back = fds[TICKET_MOUNT_NS] >= 0 && getcwd(cwd, sizeof(cwd));

	if (enter_namespace(fds[TICKET_USER_NS], CLONE_NEWUSER, "user", err) < 0 ||
	    enter_namespace(fds[TICKET_MOUNT_NS], CLONE_NEWNS, "mount", err) < 0 ||
	    enter_namespace(fds[TICKET_NET_NS], CLONE_NEWNET, "network", err) < 0 ||
	    enter_namespace(fds[TICKET_IPC_NS], CLONE_NEWIPC, "IPC", err) < 0)
		return -1;
	/* This is root, and inside the sandbox any part of that path may be the user's own link. */
	if (go_back)
		back = path_open(AT_FDCWD, cwd, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	if (back >= 0 && fchdir(back) < 0 && errno != EACCES)
		return fail_errno(err, "cannot change to a folder inside the sandbox");
	/* Last, because root has no power over the others from inside it. */
	return enter_namespace(fds[TICKET_COUNTING_NS], CLONE_NEWUSER, "user", err);
}

/*
 * The host still needs its capabilities to become the user. This closes the roads by which one
 * could outlast that, or come back.
 */
static int seal_capabilities(const struct ticket *ticket, struct error *err)
{
	const int bits = SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE |
			 SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED;
	struct caps caps;
	int old_bits;

	if (caps_get(&caps) < 0)
		return fail_errno(err, "cannot read capabilities");
	/* This empties the ambient set too. */
	caps.inheritable = 0;
	if (caps_set(&caps) < 0)
		return fail_errno(err, "cannot drop inheritable capabilities");
	if (!(caps.effective & CAP_BIT(CAP_SETPCAP)))
		return ticket->no_new_privs
			       ? 0
			       : fail(err, "drop_capabilities needs no_new_privs or CAP_SETPCAP");
	old_bits = prctl(PR_GET_SECUREBITS);
	if (old_bits < 0 || (!ticket->leave_securebits &&
			     prctl(PR_SET_SECUREBITS, (unsigned long)(old_bits | bits)) < 0))
		return fail_errno(err, "cannot set the secure bits");
	/* An empty bounding set stops ping from starting, so it is used only where it is needed. */
	if (!ticket->no_new_privs || ticket->leave_securebits)
		for (unsigned long cap = 0; prctl(PR_CAPBSET_READ, cap) >= 0; cap++)
			if (prctl(PR_CAPBSET_DROP, cap) < 0)
				return fail_errno(err, "cannot empty the capability bounding set");
	return 0;
}

int enter_filter(const struct sock_fprog *program)
{
	/* Each keeps signals from a part of the wait for the supervisor. An older kernel refuses.
	 */
	static const unsigned long choices[] = {
		SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV,
		SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		0,
	};
	long listener = -1;

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				   SECCOMP_FILTER_FLAG_NEW_LISTENER | choices[i], program);
		if (listener >= 0 || errno != EINVAL)
			break;
	}
	return (int)listener;
}

/*
 * Hands the listener over and waits to be admitted. The session is shared by every child of the
 * host, so the answer comes on a socket of our own, whose credentials also name this process.
 */
static int introduce(int session, int listener, enum entry_role role, int64_t deadline,
		     struct error *err)
{
	struct message message = { WIRE_ENTER, &role, sizeof(role), { listener }, .fd_count = 2 };
	struct message reply = { .data = err, .size = sizeof(*err) };
	AUTO_CLOSE int ours = -1;
	AUTO_CLOSE int theirs = -1;

	if (message_pair(&ours, &theirs) < 0)
		return fail_errno(err, "cannot make a socket for the supervisor");
	message.fds[1] = theirs;
	if (message_send(session, &message, deadline) < 0)
		return errno == ECONNRESET ? fail(err, WIRE_STOPPED_MEANWHILE)
					   : fail_errno(err, "cannot reach the supervisor");
	fd_close(&theirs);
	if (message_receive(ours, &reply, deadline) < 0)
		return errno == ECONNRESET
			       ? fail(err, WIRE_STOPPED_MEANWHILE)
			       : fail_errno(err, "the supervisor did not admit this process");
	if (reply.type == WIRE_OK)
		return 0;
	err->text[sizeof(err->text) - 1] = '\0';
	return reply.type == WIRE_ERROR ? -1 : fail(err, "the supervisor's answer is garbled");
}

static int enter_seccomp(const struct ticket *ticket, enum entry_role role, struct error *err)
{
	struct sock_fprog program = { (unsigned short)ticket->filter_length,
				      (struct sock_filter *)ticket->filter };
	AUTO_CLOSE int listener = -1;
	int64_t deadline;

	/* A nested run stays with the supervisor and the tag that it has. */
	if (ticket->fds[TICKET_SESSION] < 0) {
		if (program.len && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0)
			return fail_errno(err, "cannot install the seccomp filter");
		return 0;
	}
	/* Before the filter, which forbids it. */
	if (tag_set(ticket->tag) < 0)
		return fail_errno(err, "cannot set RLIMIT_LOCKS, which marks the sandbox");
	deadline = clock_now() + timeout_under_load(INTRODUCTION_TIMEOUT);
	/* Until the supervisor has the listener, nothing may be opened: open() can be trapped. */
	listener = enter_filter(&program);
	if (listener < 0)
		return fail_errno(err, "cannot install the seccomp filter");
	return introduce(ticket->fds[TICKET_SESSION], listener, role, deadline, err);
}

/* A failure opens no wall, so it is only logged. */
static void set_own(const char *file, const char *value)
{
	AUTO_CLOSE int fd = open(file, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, value, strlen(value)) < 0)
		log_system(LOG_WARNING, "cannot set %s: %s", file, strerror(errno));
}

int enter_walls(const struct ticket *ticket, enum entry_role role, struct error *err)
{
	/* Only root can raise a priority, and a carrier's children are root no longer. */
	if (ticket->set_nice && ticket->nice < 0 && setpriority(PRIO_PROCESS, 0, ticket->nice) < 0)
		return fail_errno(err, "cannot set nice to %d", ticket->nice);
	/* Set by root, this is also as low as the user can set it. */
	if (ticket->yields_memory)
		set_own("/proc/self/oom_score_adj", "1000");
	if (ticket->needs_profile)
		set_own(ENTER_LABEL_FILE, "changeprofile " ENTER_PROFILE);
	/* Before Landlock and the filter, which both forbid changing namespaces. */
	if (enter_namespaces(ticket->fds, err) < 0)
		return -1;
	/* After a user namespace, which brings capabilities of its own. */
	if (ticket->drop_capabilities && seal_capabilities(ticket, err) < 0)
		return -1;
	/* Without CAP_SYS_ADMIN, the next two need it. */
	if (ticket->no_new_privs && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
		return fail_errno(err, "cannot set no_new_privs");
	if (ticket->fds[TICKET_LANDLOCK] >= 0 &&
	    syscall(SYS_landlock_restrict_self, ticket->fds[TICKET_LANDLOCK], 0) < 0)
		return fail_errno(err, "cannot enter the Landlock rules");
	/* Last: a trapped call would wait for a supervisor that has not met us yet. */
	return enter_seccomp(ticket, role, err);
}

int enter_from_carrier(struct error *err)
{
	if (TEMP_FAILURE_RETRY(syscall(ENTER_HELLO_CALL)) >= 0)
		return 0;
	switch (errno) {
	case HELLO_STOPPED:
		return fail(err, WIRE_STOPPED_MEANWHILE);
	case HELLO_DENIED:
		return fail(err, "logins are closed (deny_login)");
	case HELLO_OLD_WALLS:
		return fail(err, "the policy has changed since this shared connection was made; "
				 "close it with `ssh -O exit`, or use `ssh -S none`");
	case HELLO_FULL:
		return fail(err, "max_logins is reached; close a session first");
	case HELLO_USE_TERMINAL:
		return fail(err, "max_logins is reached; " ENTER_SPARE_HINT);
	case EAGAIN:
		return fail(err,
			    "max_processes is reached; log in with `ssh -S none`, and end some");
	default:
		return fail_errno(err, "the supervisor did not admit this process");
	}
}

/*
 * The host opened the terminal by its own mount. AppArmor refuses a program such as man a file that
 * has no path inside. And the account could change the mode there, which a `sealed` mount forbids.
 */
FOR_SIZE static int reopen_terminal(int terminals, int fd, bool sealed)
{
	int flags = fcntl(fd, F_GETFL), fd_flags = fcntl(fd, F_GETFD);
	AUTO_CLOSE int again = -1;
	struct stat status, own;
	char name[64];

	if (flags < 0 || fd_flags < 0 || fstat(fd, &status) < 0)
		return -1;
	/* su has yet to hand root's over, and to open /dev/ptmx would make another terminal. */
	if ((sealed && status.st_uid == 0) || major(status.st_rdev) == TTYAUX_MAJOR)
		return 0;
	/* If not there, it is a console, or it comes from outside this host's /dev/pts. */
	text_format(name, sizeof(name), "%u", minor(status.st_rdev));
	if ((fstatat(terminals, name, &own, 0) < 0 || !path_same_file(&own, &status)) &&
	    ttyname_r(fd, name, sizeof(name)) != 0)
		return 0;
	again = openat(terminals, name, (flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	/* The walls may refuse it, or its ioctls. A serial line would have waited for a carrier. */
	if (!isatty(again) || fcntl(again, F_SETFL, flags) < 0)
		return sealed ? -1 : 0;
	return dup3(again, fd, fd_flags & FD_CLOEXEC ? O_CLOEXEC : 0);
}

/* The terminal is made after the walls. By now the host holds it, under a number of its choice. */
int enter_terminal(const struct ticket *ticket, struct error *err)
{
	int rules = ticket->fds[TICKET_TERMINAL_RULES], terminals = ticket->fds[TICKET_TERMINALS];
	bool sealed = rules >= 0;

	for (int fd = 0; fd < FD_SETSIZE && (sealed || terminals >= 0); fd++)
		if (isatty(fd) && (reopen_terminal(terminals, fd, sealed) < 0 ||
				   (sealed && landlock_allow_file(rules, fd, false, FS_OPEN) < 0)))
			return fail_errno(err, "cannot keep the terminal to this login");
	if (sealed && syscall(SYS_landlock_restrict_self, rules, 0) < 0)
		return fail_errno(err, "cannot enter the Landlock rules for terminals");
	return 0;
}

static int lower_limit(const struct ticket_limit *wanted, struct error *err)
{
	struct rlimit limit;

	if (getrlimit(wanted->resource, &limit) < 0)
		return fail_errno(err, "cannot read the limit for %s", wanted->setting);
	/* A program counts on its stack, and cannot enlarge it once it runs. */
	limit.rlim_cur = MIN(wanted->resource == RLIMIT_STACK ? limit.rlim_max : limit.rlim_cur,
			     wanted->value);
	/* That one is only advice, and job scripts often begin with `ulimit -m unlimited`. */
	if (wanted->resource != RLIMIT_RSS)
		limit.rlim_max = MIN(limit.rlim_max, wanted->value);
	if (setrlimit(wanted->resource, &limit) < 0)
		return fail_errno(err, "cannot set %s", wanted->setting);
	return 0;
}

/* Some hosts restore their own limits after the fork; without this they could raise ours. */
static int forbid_raising_limits(struct error *err)
{
	struct caps caps;

	if (caps_get(&caps) < 0)
		return fail_errno(err, "cannot read capabilities");
	caps.effective &= ~CAP_BIT(CAP_SYS_RESOURCE);
	caps.permitted &= ~CAP_BIT(CAP_SYS_RESOURCE);
	return caps_set(&caps) < 0 ? fail_errno(err, "cannot drop CAP_SYS_RESOURCE") : 0;
}

int enter_rlimits(const struct ticket *ticket, struct error *err)
{
	if (ticket->set_cores &&
	    syscall(SYS_sched_setaffinity, 0, sizeof(ticket->cores), &ticket->cores,
		    ticket->pin_key[0], ticket->pin_key[1]) < 0)
		return fail_errno(err, "cannot move to the cores of cpu_cores");
	/* EACCES: the process is nicer than that already, and may not go back. */
	if (ticket->set_nice && setpriority(PRIO_PROCESS, 0, ticket->nice) < 0 &&
	    (errno != EACCES || ticket->nice < 0))
		return fail_errno(err, "cannot set nice to %d", ticket->nice);
	for (size_t i = 0; i < ticket->limit_count; i++)
		if (lower_limit(&ticket->limits[i], err) < 0)
			return -1;
	return ticket->limit_count > 0 ? forbid_raising_limits(err) : 0;
}

int enter_drop_capabilities(struct error *err)
{
	return caps_set(&(struct caps){ 0 }) < 0 ? fail_errno(err, "cannot drop capabilities") : 0;
}
