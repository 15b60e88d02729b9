/*
 * A supervisor's socket is removed only after the last of its processes. So a socket at which
 * nobody listens says that some may be left, and the firewall keeps their rules until it has gone.
 */
#include "launch/leftovers.h"

#include <glob.h>
#include <inttypes.h>
#include <string.h>

#include "launch/cgroup/tree.h"
#include "launch/history/admit.h"
#include "launch/network/firewall.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/history/store.h"
#include "lib/protocol/cgroup_files.h"
#include "lib/protocol/log_value.h"
#include "lib/protocol/purge.h"

/* Under systemd the scope goes by itself. Otherwise the name ends in the sandbox's number. */
static void remove_cgroup(uint32_t sandbox)
{
	char pattern[128];
	glob_t found;

	text_format(pattern, sizeof(pattern),
		    CGROUP_ROOT "/" CGROUP_OWN_BRANCH "/{,*/}*-%08" PRIx32 "{/" CGROUP_MAIN
				",/" CGROUP_RESERVE ",}",
		    sandbox);
	if (glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (rmdir(found.gl_pathv[i]) < 0)
			log_system(LOG_WARNING, "cannot remove the cgroup %s: %s",
				   found.gl_pathv[i], strerror(errno));
	globfree(&found);
}

/* As the keeper would have. Runs have no history. */
static void record(const struct address *address, const char *state_dir, int ended)
{
	bool is_run = address->name[0];
	AUTO_CLOSE int store = is_run ? -1 : history_open_store(state_dir);
	struct account account = { 0 };
	char pairs[64], number[16];
	struct error unknown;

	text_format(pairs, sizeof(pairs), "reason=supervisor-died processes=%d", ended);
	text_format(number, sizeof(number), "%u", address->uid);
	if (account_by_uid(&account, address->uid, &unknown) == 0 && store >= 0 &&
	    history_record(store, account.name, address->uid, "failure", pairs) < 0)
		log_system(LOG_WARNING, "cannot record the history of uid %s: %s", number,
			   strerror(errno));
	log_system(LOG_ERR, "event=failure user=%s%s%s %s",
		   log_value(account.name ? account.name : number).text, is_run ? " run=" : "",
		   is_run ? log_value(address->name).text : "", pairs);
	account_free(&account);
}

int leftovers_clear_locked(const struct address *address, const struct address_lock *lock,
			   const char *state_dir, struct error *err)
{
	uid_t owner = address_owner(address);
	uint32_t sandbox;
	int ended;

	if (address_sandbox(address, lock->dir, &sandbox) < 0)
		return errno == ENOENT
			       ? 0
			       : fail_errno(err, "cannot look at %s", address->socket.sun_path);
	/* Whoever owns the folder can make a socket give any number, another account's too. */
	ended = purge_sandbox(sandbox, owner);
	if (owner == 0)
		remove_cgroup(sandbox);
	if (unlinkat(lock->dir, address->file, 0) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot remove %s", address->socket.sun_path);
	record(address, state_dir, ended);
	return ended;
}

static int lock_and_clear(const struct address *address, const char *state_dir, int64_t deadline,
			  struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	AUTO_CLOSE int probe = -1;
	int dead;

	if (address_lock(&lock, address, deadline, err) < 0)
		return -1;
	dead = address_is_dead(address, &probe);
	if (dead == 0)
		errno = ESRCH;
	return dead > 0 ? leftovers_clear_locked(address, &lock, state_dir, err)
			: fail_errno(err, "cannot clear %s", address->socket.sun_path);
}

int leftovers_clear(const struct address *address, const char *state_dir, int64_t deadline,
		    struct error *err)
{
	struct rights rights = address_rights(address);
	int ended;

	if (rights_borrow(&rights) < 0)
		return fail_errno(err, "cannot take the rights of its owner");
	ended = lock_and_clear(address, state_dir, deadline, err);
	return rights_return(&rights) < 0 ? fail_errno(err, "cannot take back the rights of root")
					  : ended;
}

size_t leftovers_clear_folder(const char *path, uid_t owner, const char *state_dir,
			      int64_t deadline)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_CLOSE int probe = -1;
	AUTO_CLOSEDIR DIR *dir = NULL;
	bool none_left = true, has_tables = false;
	const struct dirent *entry;
	struct stat status;
	size_t cleared = 0;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != owner || !(dir = path_list(fd)))
		return 0;
	while ((entry = path_next(dir))) {
		struct address address;
		struct error err;

		if (clock_now() >= deadline)
			return cleared;
		has_tables |= firewall_is_marker(entry->d_name);
		if (!address_parse(&address, path, entry->d_name) ||
		    address_owner(&address) != owner || address_is_dead(&address, &probe) == 0 ||
		    fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISSOCK(status.st_mode))
			continue;
		/* A lock that is taken is a login's, which clears its own sandbox. */
		if (leftovers_clear(&address, state_dir, 0, &err) >= 0) {
			cleared++;
			continue;
		}
		log_debug("%s", err.text);
		none_left &= err.errnum == ESRCH;
	}
	if (errno == 0 && none_left && has_tables && owner == 0)
		firewall_clear_dead(path);
	return cleared;
}
