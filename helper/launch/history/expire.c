/* Expiry. */
#include "launch/history/expire.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/history/events.h"
#include "lib/history/samples.h"

/* True if nothing is left in it. */
static bool expire_file(int store, const char *account, const char *name,
			struct history_expiry expiry,
			int (*expire)(int fd, struct history_expiry expiry))
{
	AUTO_CLOSE int fd = history_open_file(store, account, name, O_RDWR);
	int left = fd < 0 ? -1 : expire(fd, expiry);

	if (left < 0 && errno == ENOENT)
		return true;
	if (left < 0)
		log_system(LOG_WARNING, "cannot expire the %s of %s: %s", name, account,
			   strerror(errno));
	return left == 0;
}

static void delete_account(int store, const char *account)
{
	static const char *const files[] = { HISTORY_EVENTS, HISTORY_SAMPLES, HISTORY_TOLD };
	AUTO_CLOSE int folder = path_open(store, account, O_PATH, RESOLVE_NO_SYMLINKS);

	/* A file that stays shows in the removal of the folder. */
	for (size_t i = 0; folder >= 0 && i < ARRAY_SIZE(files); i++)
		(void)unlinkat(folder, files[i], 0);
	if (unlinkat(store, account, AT_REMOVEDIR) < 0 && errno != ENOENT)
		log_system(LOG_WARNING, "cannot delete the history of %s: %s", account,
			   strerror(errno));
}

static void expire_account(int store, const char *account, struct history_expiry expiry)
{
	bool no_events = expire_file(store, account, HISTORY_EVENTS, expiry, history_events_expire);
	bool no_samples =
		expire_file(store, account, HISTORY_SAMPLES, expiry, history_samples_expire);
	AUTO_CLOSE int told = history_open_file(store, account, HISTORY_TOLD, O_RDWR);

	if (no_events && no_samples &&
	    (told < 0 || fcntl(told, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0))
		delete_account(store, account);
}

void history_expire(int store, const struct ledger *ledger)
{
	const struct history_expiry expiry = ledger_expiry(ledger);
	AUTO_CLOSEDIR DIR *accounts = path_list(store);
	const struct dirent *entry;

	while (accounts && (entry = path_next(accounts))) {
		if (!history_valid_name(entry->d_name))
			continue;
		if (ledger->keep > 0)
			expire_account(store, entry->d_name, expiry);
		else
			delete_account(store, entry->d_name);
	}
}

void history_expire_later(int store, const struct ledger *ledger)
{
	pid_t pid = fork();

	if (pid < 0)
		log_system(LOG_WARNING, "cannot expire the history: %s", strerror(errno));
	if (pid != 0)
		return;
	if (setsid() >= 0 && fd_close_others(&store, 1) == 0)
		history_expire(store, ledger);
	_exit(EXIT_SUCCESS);
}
