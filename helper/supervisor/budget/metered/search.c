/*
 * Finding members among all the host's processes.
 *
 * Every busy sandbox searches the same new pids, and reading another account's tag costs ten times
 * as much as a look at its folder in /proc. So that look turns most of them away first.
 */
#include "supervisor/budget/metered/metered.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/base/log.h"
#include "supervisor/budget/meter.h"

/* A PAM host may pass through a system account on its way to the user's: atd does. */
#define FIRST_ORDINARY_UID 1000
/* Up to this many pids, trying each is quicker than listing /proc. */
#define PROBE_SPAN 2048

struct moment search_now(void)
{
	/* Files are stamped from the coarse clock. */
	return (struct moment){ clock_now(), clock_read(CLOCK_REALTIME_COARSE) };
}

static bool is_another_account(const struct sandbox *sandbox, uid_t owner)
{
	return !sandbox->members.can_change_user && owner != sandbox->address.uid &&
	       (owner >= FIRST_ORDINARY_UID || owner == geteuid());
}

/* The folder is made when somebody first looks at it, which is never before its process starts. */
static bool is_older(const struct stat *folder, const struct moment *since)
{
	struct moment now = search_now();

	return clock_of(folder->st_ctim) + SECOND <
	       MIN(since->date, now.date - (now.steady - since->steady));
}

/* True only if the pid is free, another account's, or older than `since`, which may be NULL. */
static bool is_surely_no_member(const struct sandbox *sandbox, pid_t pid,
				const struct moment *since)
{
	struct stat folder;

	if (kill(pid, 0) < 0 && errno == ESRCH)
		return true;
	return stat(proc_path(pid, "").text, &folder) == 0 &&
	       (is_another_account(sandbox, folder.st_uid) || (since && is_older(&folder, since)));
}

/*
 * An unconfined account can copy a tag, to spend somebody else's budget. So a process must also
 * be the user's, a member's child, or in a user namespace of the user's.
 */
static bool is_genuine(const struct sandbox *sandbox, const struct login *login, pid_t pid)
{
	AUTO_CLOSE int namespace = -1;
	struct proc_status status;
	struct proc_stat stat;
	uid_t owner;

	/* Better to count a non-member than to miss a member, which is not looked for again. */
	errno = 0;
	if (!proc_status(pid, &status))
		return !proc_is_gone(errno);
	if (status.uid == sandbox->address.uid)
		return true;
	if (proc_stat(pid, &stat) &&
	    (member_find(sandbox, stat.parent) || login_is_carrier(login, stat.parent)))
		return true;
	namespace = open(proc_path(pid, "ns/user").text, O_RDONLY | O_CLOEXEC);
	return namespace >= 0 && ioctl(namespace, NS_GET_OWNER_UID, &owner) == 0 && owner != 0 &&
	       owner == sandbox->address.uid;
}

/* False if it could not tell. */
static bool consider(struct sandbox *sandbox, pid_t pid, const struct moment *since)
{
	return is_surely_no_member(sandbox, pid, since) ||
	       members_consider(sandbox, pid, is_genuine);
}

pid_t search_last_pid(void)
{
	char text[16] = "";

	if (pread(metered.last_pid_fd, text, sizeof(text) - 1, 0) <= 0)
		return -1;
	return (pid_t)strtol(text, NULL, 10);
}

size_t search_pids(struct sandbox *sandbox, pid_t from, pid_t to, const struct moment *since)
{
	bool everywhere = from < 0 || from > to;
	AUTO_CLOSEDIR DIR *proc = NULL;
	size_t unknown = 0;
	pid_t pid;

	/* First, so that a pid that has been given out again is not taken for a known one. */
	members_collect_dead(sandbox);
	if (!everywhere && to - from <= PROBE_SPAN) {
		for (pid = from + 1; pid <= to; pid++)
			unknown += !consider(sandbox, pid, since);
		return unknown;
	}
	proc = opendir("/proc");
	if (!proc) {
		/* The keeper ends the sandbox. */
		log_system(LOG_ERR, "cannot list /proc: %s", strerror(errno));
		_exit(EXIT_FAILURE);
	}
	while ((pid = proc_next_number(proc)) >= 0)
		if (everywhere || (pid > from && pid <= to))
			unknown += !consider(sandbox, pid, since);
	return unknown;
}
