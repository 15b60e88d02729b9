/* Making the store, and recording what no supervisor hears of. */
#include "launch/history/admit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "launch/history/access.h"
#include "lib/base/child.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/state/history/events.h"
#include "lib/state/history/host_record.h"
#include "lib/state/holders.h"
#include "lib/state/log_value.h"

static int open_store(const char *state_dir, int64_t keep)
{
	int store = history_open_store(state_dir);
	char path[PATH_MAX];

	if (store >= 0 || errno != ENOENT)
		return store;
	/* With no history there are no earlier holders to enter, if this is the policy's folder. */
	if (keep >= 0)
		(void)holders_begin(true);
	if (keep <= 0)
		return -1;
	text_format(path, sizeof(path), "%s/" HISTORY_FOLDER, state_dir);
	return path_make_dirs(path, 0755) < 0 ? -1 : history_open_store(state_dir);
}

pid_t history_start_expiry(int store, const struct ledger *ledger)
{
	const struct history_expiry expiry = ledger_expiry(ledger);
	char keep[24], before[24], after[24];
	const char *const argv[] = { "sandlock-expire", keep, before, after, NULL };
	pid_t pid;

	text_format(keep, sizeof(keep), "%" PRId64, ledger->keep);
	text_format(before, sizeof(before), "%" PRId64, expiry.before);
	text_format(after, sizeof(after), "%" PRId64, expiry.after);
	pid = child_spawn(&(struct child_program){ SANDLOCK_EXPIRE, argv,
						   CHILD_FDS({ store, HISTORY_STORE_FD }),
						   .own_session = true, .reset_signals = true });
	if (pid < 0)
		log_system(LOG_WARNING,
			   "cannot expire the history: cannot run " SANDLOCK_EXPIRE ": %s",
			   strerror(errno));
	return pid;
}

/* The first login of each day expires everyone's records, so there is no timer to enable. */
static void keep_house(int store, int64_t keep)
{
	AUTO_CLOSE int fd = ledger_open(store, O_CREAT);
	int64_t now = time(NULL);
	struct ledger ledger;
	bool known = ledger_read(fd, &ledger);

	if (known && ledger.keep == keep && ledger.expired_at <= now &&
	    (keep == 0 || now - ledger.expired_at < MIN(keep, HISTORY_DAY)))
		return;
	if (ledger_begin_pass(fd, keep, &ledger) < 0)
		log_system(LOG_WARNING, "cannot write the history's ledger: %s", strerror(errno));
	if (known)
		(void)history_start_expiry(store, &ledger);
}

/* Without a specification, a folder that exists keeps its readers. */
static int make_account(int store, const char *name, uid_t uid, const struct spec *spec)
{
	static const char *const files[] = { HISTORY_EVENTS, HISTORY_SAMPLES, HISTORY_TOLD };
	bool made;
	AUTO_CLOSE int folder = history_open_account(store, name, uid, &made);
	__attribute__((cleanup(uids_memo_free))) struct uids_memo memo = { 0 };
	struct spec bare;

	if (folder < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO_CLOSE int fd = history_open_file(store, name, files[i], O_RDONLY | O_CREAT);

		if (fd < 0)
			return -1;
	}
	spec_init(&bare, SPEC_LOGIN);
	bare.account.uid = uid;
	if ((spec || made) && history_grant(folder, spec ? spec : &bare, &memo) < 0)
		log_system(LOG_WARNING, "cannot set who reads the history of %s: %s", name,
			   strerror(errno));
	return 0;
}

static void complain(const char *state_dir, const char *account)
{
	log_system(LOG_WARNING, "cannot record the history of %s in %s/" HISTORY_FOLDER ": %s",
		   account, state_dir,
		   errno == EPERM ? "only root may be able to write there" : strerror(errno));
}

/* An empty folder would expire before its supervisor has it. The lock lasts until the helper exits.
 */
static int hold_account(int store, const char *name)
{
	int told = history_open_file(store, name, HISTORY_TOLD, O_RDONLY);

	return told < 0 ? -1 : fcntl(told, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
}

void history_admit(const struct spec *spec)
{
	const struct account *account = &spec->account;
	AUTO_CLOSE int store = open_store(spec->state_dir, spec->history);
	int errnum = errno;

	holder_note(account->uid, account->name);
	errno = errnum;
	if (spec->history > 0 && history_valid_name(account->name) &&
	    (store < 0 || make_account(store, account->name, account->uid, spec) < 0 ||
	     hold_account(store, account->name) < 0))
		complain(spec->state_dir, account->name);
	if (store >= 0)
		keep_house(store, spec->history);
}

int history_record(int store, const char *account, uid_t uid, const char *event, const char *pairs)
{
	AUTO_CLOSE int fd = ledger_open(store, 0);
	struct ledger ledger;
	mode_t mask;
	int made;

	/* Also while the policy is broken, the ledger says what it last asked for. */
	if (!ledger_read(fd, &ledger) || ledger.keep == 0 || !history_valid_name(account))
		return 0;
	fd_close(&fd);
	mask = umask(022);
	made = make_account(store, account, uid, NULL);
	umask(mask);
	if (made == 0)
		fd = history_open_file(store, account, HISTORY_EVENTS, O_RDWR | O_APPEND);
	return fd < 0 ? -1 : history_event_append(fd, event, pairs);
}

void history_record_refusal(const struct helper_request *refusal)
{
	char pairs[EVENT_LINE_SIZE], reason[EVENT_LINE_SIZE / 2];
	AUTO_CLOSE int store = open_store(refusal->state_dir, refusal->keep);
	AUTO_CLOSE int ledger = -1;

	if (store < 0)
		return;
	if (refusal->keep >= 0)
		keep_house(store, refusal->keep);
	text_format(pairs, sizeof(pairs), "service=%s reason=%s", log_value(refusal->service).text,
		    text_quote(reason, sizeof(reason), refusal->reason));
	if (history_record(store, refusal->user, refusal->uid, "refused", pairs) < 0)
		complain(refusal->state_dir, refusal->user);
	ledger = ledger_open(store, 0);
	if (ledger >= 0 && ledger_count(ledger, "", "refused", 1 + refusal->suppressed) < 0)
		complain(refusal->state_dir, refusal->user);
}
