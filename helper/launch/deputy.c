/* Starting the deputy of a confined manager. */
#include "launch/supervisor.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "launch/network/privileges.h"
#include "lib/base/child.h"
#include "lib/policy/compiled.h"
#include "lib/spec/uids.h"
#include "lib/wire/deputy.h"

#define BACKLOG 16

/* As in managers_find(), a name is whatever the name service takes it for. */
static bool names_account(const char *name, const struct account *account)
{
	AUTO_UIDS struct uids named = { 0 };
	struct error ignored;

	if (name[0] == '@')
		return account_in_group(account, name + 1, &ignored) > 0;
	return uids_add_name(&named, name, &ignored) == 0 && named.items[0] == account->uid;
}

bool deputy_is_needed(int compiled_policy, const struct account *account)
{
	AUTO_FREE void *record = NULL;
	struct records records;
	struct reader names;

	records_open(&records, compiled_policy);
	record = records_find(&records, RECORD_MANAGERS, "", &names);
	while (record && names.left && !names.bad)
		if (names_account(get_text(&names), account))
			return true;
	return false;
}

int deputy_start(const struct address *logins, const struct address_lock *lock, pid_t supervisor,
		 bool is_new, struct error *err)
{
	const char *const argv[] = { "sandlock-deputy", logins->dir, logins->file, NULL };
	const struct address address = address_of_deputy(logins);
	AUTO_CLOSE int probe = -1, socket = -1, pidfd = -1;
	pid_t pid;

	if (!is_new && faccessat(lock->dir, address.file, F_OK, 0) == 0 &&
	    address_is_dead(&address, &probe) == 0)
		return 0;
	if ((pidfd = (int)syscall(SYS_pidfd_open, supervisor, 0)) < 0 ||
	    (unlinkat(lock->dir, address.file, 0) < 0 && errno != ENOENT))
		return fail_errno(err, "cannot start the deputy");
	if ((socket = address_listen(&address, lock->dir, BACKLOG, err)) < 0)
		return -1;
	/* Neither is descriptor 3, which is the module's line, so the first overwrites nothing. */
	pid = child_spawn(&(struct child_program){
		SANDLOCK_DEPUTY, argv,
		CHILD_FDS({ socket, DEPUTY_SOCKET_FD }, { pidfd, DEPUTY_SUPERVISOR_FD }),
		.own_session = true, .reset_signals = true });
	if (pid < 0) {
		error_format(err, errno, "reinstall sandlock: cannot run " SANDLOCK_DEPUTY);
		(void)unlinkat(lock->dir, address.file, 0);
		return -1;
	}
	return process_move_beside(pid, supervisor) < 0
		       ? fail_errno(err,
				    "the deputy may end with this login, as it cannot be moved")
		       : 0;
}
