/*
 * Every busy sandbox searches the same new pids, and reading another account's tag costs ten times
 * as much as a look at its folder in /proc. So that look turns most of them away first.
 */
#include "supervisor/budget/strangers.h"

#include <signal.h>
#include <sys/stat.h>

/* A PAM host may pass through a system account on its way to the user's: atd does. */
#define FIRST_ORDINARY_UID 1000

struct moment strangers_now(void)
{
	/* Files are stamped from the coarse clock. */
	return (struct moment){ clock_now(), clock_read(CLOCK_REALTIME_COARSE) };
}

void strangers_note_entrant(struct sandbox *sandbox, pid_t pid)
{
	struct proc_status status;

	if (!proc_status(pid, &status) || !status.no_new_privs)
		sandbox->members.can_change_user = true;
}

static bool is_another_account(const struct sandbox *sandbox, uid_t owner)
{
	return !sandbox->members.can_change_user && owner != sandbox->address.uid &&
	       (owner >= FIRST_ORDINARY_UID || owner == geteuid());
}

/* The folder is made when somebody first looks at it, which is never before its process starts. */
static bool is_older(const struct stat *folder, const struct moment *since)
{
	struct moment now = strangers_now();

	return clock_of(folder->st_ctim) + SECOND <
	       MIN(since->date, now.date - (now.steady - since->steady));
}

bool strangers_include(const struct sandbox *sandbox, pid_t pid, const struct moment *since)
{
	struct stat folder;

	if (kill(pid, 0) < 0 && errno == ESRCH)
		return true;
	return stat(proc_path(pid, "").text, &folder) == 0 &&
	       (is_another_account(sandbox, folder.st_uid) || (since && is_older(&folder, since)));
}
