/*
 * A supervisor's socket is removed only after the last of its processes. So a socket at which
 * nobody listens says that some may be left, and the firewall keeps their rules until it has gone.
 */
#include "launch/leftovers.h"

#include <glob.h>
#include <inttypes.h>
#include <string.h>

#include "launch/cgroup/systemd.h"
#include "launch/cgroup/tree.h"
#include "launch/history/admit.h"
#include "launch/network/firewall.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sandbox/purge.h"
#include "lib/state/history/store.h"
#include "lib/state/log_value.h"

/* What a caller in a hurry waits for a sandbox that is not its own. A later one finishes. */
#define SHORT_PURGE (250 * MSEC)

/* A scope is named after its supervisor's pid. One in another PID namespace is listed as 0. */
static bool has_lost_supervisor(const char *scope)
{
	long supervisor = strtol(strrchr(scope, '-') + 1, NULL, 10);
	char path[PATH_MAX], list[4096], *rest = list;

	text_format(path, sizeof(path), "%s/supervisor/cgroup.procs", scope);
	if (fd_read_file(AT_FDCWD, path, list, sizeof(list)) < 0)
		return false;
	while (*rest) {
		long pid = strtol(rest, &rest, 10);

		if (pid == supervisor || pid == 0 || *rest++ != '\n')
			return false;
	}
	return true;
}

static void remove_cgroup(const char *path)
{
	if (purge_remove_cgroup(AT_FDCWD, path) < 0)
		log_system(LOG_WARNING, "cannot remove the cgroup %s: %s", path, strerror(errno));
}

static bool purge_cgroup(const char *found, struct purge *purge)
{
	bool is_scope = systemd_is_running();
	AUTO_CLOSE int work = -1, stop = -1;
	char path[PATH_MAX];

	if (is_scope && !has_lost_supervisor(found))
		return true;
	text_format(path, sizeof(path), "%s%s", found, is_scope ? "/work" : "");
	if ((work = open(path, CGROUP_DIR_FLAGS)) < 0)
		return errno == ENOENT;
	if ((stop = openat(work, "cgroup.kill", O_WRONLY | O_CLOEXEC)) < 0)
		stop = openat(work, "cgroup.freeze", O_WRONLY | O_CLOEXEC);
	if (!purge_sandbox(purge, (struct purge_cgroup){ work, stop }))
		return false;
	/* A scope goes by itself. */
	if (!is_scope)
		remove_cgroup(path);
	return true;
}

/*
 * Nothing ties a scope to a socket, so under systemd this takes each that has lost its supervisor
 * and may be the sandbox's. Root's runs can have any account's uid.
 */
static bool purge_cgroups(const struct address *address, struct purge *purge)
{
	char pattern[160], uid[16] = "*";
	bool all_ended = true;
	glob_t found;
	int result;

	if (!address->name[0])
		text_format(uid, sizeof(uid), "%u", address->uid);
	if (systemd_is_running())
		text_format(pattern, sizeof(pattern),
			    CGROUP_ROOT
			    "/{user.slice/user-%s,sandlock_*}.slice/sandlock-%s-*.scope",
			    uid, uid);
	else
		text_format(pattern, sizeof(pattern),
			    CGROUP_ROOT "/" CGROUP_OWN_BRANCH "/{,*/}*-%08" PRIx32, purge->sandbox);
	if ((result = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found)) != 0)
		return result == GLOB_NOMATCH;
	for (size_t i = 0; i < found.gl_pathc; i++)
		all_ended &= purge_cgroup(found.gl_pathv[i], purge);
	globfree(&found);
	return all_ended;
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
			   const char *state_dir, int64_t deadline, struct error *err)
{
	struct purge purge = { .owner = address_owner(address),
			       .account = address->uid,
			       .deadline = deadline };

	if (address_sandbox(address, lock->dir, &purge.sandbox) < 0)
		return errno == ENOENT
			       ? 0
			       : fail_errno(err, "cannot look at %s", address->socket.sun_path);
	/* Whoever owns the folder can make a socket give any number, another account's too. */
	if ((purge.owner == 0 && !purge_cgroups(address, &purge)) ||
	    !purge_sandbox(&purge, PURGE_NO_CGROUP)) {
		error_format(err, 0,
			     "the supervisor of %s has died, and its processes have not ended; see "
			     "with `ps` what they wait for, such as a file server, and try again",
			     address->socket.sun_path);
		err->errnum = EBUSY;
		return -1;
	}
	if (unlinkat(lock->dir, address->file, 0) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot remove %s", address->socket.sun_path);
	record(address, state_dir, purge.ended);
	return purge.ended;
}

static int lock_and_clear(const struct address *address, const char *state_dir,
			  int64_t lock_deadline, int64_t deadline, struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	AUTO_CLOSE int probe = -1;
	int dead;

	if (address_lock(&lock, address, lock_deadline, err) < 0)
		return -1;
	dead = address_is_dead(address, &probe);
	if (dead == 0)
		errno = ESRCH;
	return dead > 0 ? leftovers_clear_locked(address, &lock, state_dir, deadline, err)
			: fail_errno(err, "cannot clear %s", address->socket.sun_path);
}

static int clear_as_owner(const struct address *address, const char *state_dir,
			  int64_t lock_deadline, int64_t deadline, struct error *err)
{
	struct rights rights = address_rights(address);
	int ended;

	if (rights_borrow(&rights) < 0)
		return fail_errno(err, "cannot take the rights of its owner");
	ended = lock_and_clear(address, state_dir, lock_deadline, deadline, err);
	return rights_return(&rights) < 0 ? fail_errno(err, "cannot take back the rights of root")
					  : ended;
}

int leftovers_clear(const struct address *address, const char *state_dir, int64_t deadline,
		    struct error *err)
{
	return clear_as_owner(address, state_dir, deadline, deadline, err);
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
		if (clear_as_owner(&address, state_dir, 0,
				   deadline == NEVER ? NEVER : clock_now() + SHORT_PURGE,
				   &err) >= 0) {
			cleared++;
			continue;
		}
		if (err.errnum == EBUSY)
			log_system(LOG_ERR, "%s", err.text);
		else
			log_debug("%s", err.text);
		none_left &= err.errnum == ESRCH;
	}
	if (errno == 0 && none_left && has_tables && owner == 0)
		firewall_clear_dead(path);
	return cleared;
}
