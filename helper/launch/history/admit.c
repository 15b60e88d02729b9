/* Making the store, and recording what no supervisor hears of. */
#include "launch/history/admit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "launch/history/access.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/draft.h"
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

/* For the readers of a copy, who fall back on its folder's name. */
static void note_origin(int store)
{
	AUTO_DRAFT struct draft draft = { 0 };
	char host[HOST_NAME_MAX + 1] = "";
	struct history_origin origin;

	if (gethostname(host, sizeof(host)) < 0 ||
	    (history_read_origin(store, &origin) && strcmp(origin.host, host) == 0))
		return;
	if (draft_open_random(&draft, store, HISTORY_ORIGIN, 0600) < 0 ||
	    fchmod(draft.fd, 0644) < 0 ||
	    dprintf(draft.fd, "%s\n%" PRId64 "\n", host, clock_read(CLOCK_REALTIME)) < 0 ||
	    draft_commit(&draft, HISTORY_ORIGIN, DRAFT_CACHED) < 0)
		log_debug("cannot write the history's " HISTORY_ORIGIN ": %s", strerror(errno));
}

pid_t history_start_expiry(int store, const struct host_record *host_record)
{
	const struct history_expiry expiry = host_record_expiry(host_record);
	char keep[24], before[24], after[24];
	const char *const argv[] = { "sandlock-expire", keep, before, after, NULL };
	pid_t pid;

	text_format(keep, sizeof(keep), "%" PRId64, host_record->keep);
	text_format(before, sizeof(before), "%" PRId64, expiry.before);
	text_format(after, sizeof(after), "%" PRId64, expiry.after);
	pid = child_spawn(&(struct child_program){
		SANDLOCK_EXPIRE, argv,
		CHILD_FDS({ store, HISTORY_STORE_FD }, { CHILD_NULL, STDIN_FILENO },
			  { CHILD_NULL, STDOUT_FILENO }, { CHILD_NULL, STDERR_FILENO }),
		.own_session = true, .reset_signals = true });
	if (pid < 0)
		log_system(LOG_WARNING,
			   "cannot expire the history: cannot run " SANDLOCK_EXPIRE ": %s",
			   strerror(errno));
	return pid;
}

/* The first login of each day expires everyone's records, so there is no timer to enable. */
static void expire_daily(int store, int64_t keep)
{
	AUTO_CLOSE int fd = host_record_open(store, O_CREAT);
	int64_t now = time(NULL);
	struct host_record host_record;
	bool known = host_record_read(fd, &host_record);

	if (keep > 0)
		note_origin(store);
	if (known && host_record.keep == keep && host_record.expired_at <= now &&
	    (keep == 0 || now - host_record.expired_at < MIN(keep, HISTORY_DAY)))
		return;
	if (host_record_begin_pass(fd, keep, &host_record) < 0)
		log_system(LOG_WARNING, "cannot write the history's ledger: %s", strerror(errno));
	if (known)
		(void)history_start_expiry(store, &host_record);
}

/* Without a specification, a folder that exists keeps its readers. */
static int make_account(int store, const char *name, uid_t uid, const struct spec *spec)
{
	static const char *const files[] = { HISTORY_EVENTS, HISTORY_SAMPLES, HISTORY_READ_MARK };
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

static void log_failure(const char *state_dir, const char *account)
{
	log_system(LOG_WARNING, "cannot record the history of %s in %s/" HISTORY_FOLDER ": %s",
		   account, state_dir,
		   errno == EPERM ? "only root may be able to write there" : strerror(errno));
}

/* Until the helper exits, keeps expiry from deleting the folder, which may still be empty. */
static int hold_account(int store, const char *name)
{
	int read_mark = history_open_file(store, name, HISTORY_READ_MARK, O_RDONLY);

	return read_mark < 0 ? -1
			     : fcntl(read_mark, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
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
		log_failure(spec->state_dir, account->name);
	if (store >= 0)
		expire_daily(store, spec->history);
}

int history_record(int store, const char *account, uid_t uid, const char *event, const char *pairs)
{
	AUTO_CLOSE int fd = host_record_open(store, 0);
	struct host_record host_record;
	mode_t mask;
	int made;

	/* Also while the policy is broken, the host record says what it last asked for. */
	if (!host_record_read(fd, &host_record) || host_record.keep == 0 ||
	    !history_valid_name(account))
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
	AUTO_CLOSE int host_record = -1;

	if (store < 0)
		return;
	if (refusal->keep >= 0)
		expire_daily(store, refusal->keep);
	text_format(pairs, sizeof(pairs), "service=%s reason=%s", log_value(refusal->service).text,
		    text_quote(reason, sizeof(reason), refusal->reason));
	if (history_record(store, refusal->user, refusal->uid, "refused", pairs) < 0)
		log_failure(refusal->state_dir, refusal->user);
	host_record = host_record_open(store, 0);
	if (host_record >= 0 &&
	    host_record_count(host_record, "", "refused", 1 + refusal->suppressed) < 0)
		log_failure(refusal->state_dir, refusal->user);
}
