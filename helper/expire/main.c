/*
 * sandlock-expire KEEP BEFORE AFTER: deletes the old records of all accounts, from the history that
 * is open as HISTORY_STORE_FD. The helper and `sandlock reload` run it, as root.
 *
 * Users influence the records, so root reads none. For each account a child reads them and frees
 * the old ones, as the system account and with only that account's two files open.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>

#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/state/history/store.h"

/* True if no record is left in the file. `fd` is -errno if it could not be opened. */
static bool expire_file(int fd, const char *account, const char *name, struct history_expiry expiry)
{
	int left = fd < 0 ? -1 : history_expire(fd, name, expiry);

	if (left < 0 && fd != -ENOENT)
		log_system(LOG_WARNING, "cannot expire the %s of %s: %s", name, account,
			   strerror(fd < 0 ? -fd : errno));
	return left == 0 || fd == -ENOENT;
}

static int open_file(const char *account, const char *name)
{
	int fd = history_open_file(HISTORY_STORE_FD, account, name, O_RDWR);

	return fd < 0 ? -errno : fd;
}

/* Exits with success if no record is left. */
static _Noreturn void expire_in_child(const char *account, struct history_expiry expiry,
				      const struct rights *reader)
{
	const int fds[] = { open_file(account, HISTORY_EVENTS),
			    open_file(account, HISTORY_SAMPLES) };
	bool empty;

	if (fd_close_others(fds, ARRAY_SIZE(fds)) < 0 || identity_become(reader) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0) {
		log_system(LOG_WARNING, "cannot give up root to expire the history of %s: %s",
			   account, strerror(errno));
		_exit(EXIT_FAILURE);
	}
	empty = expire_file(fds[0], account, HISTORY_EVENTS, expiry);
	empty &= expire_file(fds[1], account, HISTORY_SAMPLES, expiry);
	_exit(empty ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void delete_account(const char *account)
{
	static const char *const files[] = { HISTORY_EVENTS, HISTORY_SAMPLES, HISTORY_READ_MARK };
	AUTO_CLOSE int folder = path_open(HISTORY_STORE_FD, account, O_PATH, RESOLVE_NO_SYMLINKS);

	/* A file that stays shows in the removal of the folder. */
	for (size_t i = 0; folder >= 0 && i < ARRAY_SIZE(files); i++)
		(void)unlinkat(folder, files[i], 0);
	if (unlinkat(HISTORY_STORE_FD, account, AT_REMOVEDIR) < 0 && errno != ENOENT)
		log_system(LOG_WARNING, "cannot delete the history of %s: %s", account,
			   strerror(errno));
}

static void expire_account(const char *account, struct history_expiry expiry,
			   const struct rights *reader)
{
	AUTO_CLOSE int read_mark = -1;
	pid_t pid = child_fork(NULL);

	if (pid == 0)
		expire_in_child(account, expiry, reader);
	if (pid < 0)
		log_system(LOG_WARNING, "cannot expire the history: %s", strerror(errno));
	if (child_wait(pid) != 0)
		return;
	/* A running supervisor holds a lock on this file, and will record more. */
	read_mark = open_file(account, HISTORY_READ_MARK);
	if (read_mark < 0 ||
	    fcntl(read_mark, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0)
		delete_account(account);
}

int main(int argc, char **argv)
{
	AUTO_CLOSEDIR DIR *accounts = NULL;
	struct rights reader;
	struct history_expiry expiry;
	const struct dirent *entry;
	struct error err;
	bool keeps;

	if (argc != 4 || fd_close_others((int[]){ HISTORY_STORE_FD }, 1) < 0 ||
	    !(accounts = path_list(HISTORY_STORE_FD))) {
		log_stderr(
			"this program is run by sandlock; `sandlock reload` expires the history");
		return 2;
	}
	keeps = strcmp(argv[1], "0") != 0;
	expiry = (struct history_expiry){ strtoll(argv[2], NULL, 10), strtoll(argv[3], NULL, 10) };
	if (keeps && system_account_find(&reader, &err) < 0) {
		log_system(LOG_WARNING, "cannot expire the history: %s", err.text);
		return EXIT_FAILURE;
	}
	while ((entry = path_next(accounts))) {
		if (!history_valid_name(entry->d_name))
			continue;
		if (keeps)
			expire_account(entry->d_name, expiry, &reader);
		else
			delete_account(entry->d_name);
	}
	return EXIT_SUCCESS;
}
