/* Choosing the accounts and the period. */
#include "cli/history/archive.h"

#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <time.h>

#include "launch/history/access.h"
#include "lib/base/array.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/spec/units.h"

#define COPY_MAX_ENTRIES 20000

int64_t archive_parse_time(const struct cli *cli, const char *option, const char *text)
{
	struct error err;
	char midnight[64];
	int64_t number;

	text_format(midnight, sizeof(midnight), "%s 00:00", text);
	if (strcmp(text, "now") == 0)
		return time(NULL);
	/* Of an hour that the clocks repeat, --since takes either. */
	if (strcmp(option, "since") != 0 && strchr(text, ':') &&
	    units_one_time(text, &number, &err) < 0)
		cli_usage_error(cli, "--%s: %s", option, err.text);
	if (units_time(text, &number, &err) == 0 || units_time(midnight, &number, &err) == 0 ||
	    (text[0] == '@' && units_integer(text + 1, &number, &err) == 0))
		return MAX(number, 0);
	if (units_duration(text, &number, &err) == 0 && number >= 0)
		return MAX(time(NULL) - number, 0);
	cli_usage_error(cli,
			"--%s takes a time ago such as 7d, a date such as 2027-01-15, "
			"\"2027-01-15 11:00\", @UNIXTIME or now; \"%.64s\" is none",
			option, text);
}

void archive_parse(struct archive *archive, struct cli *cli, int argc, char **argv,
		   const struct cli_flag *flags)
{
	const char *since = NULL, *until = NULL;

	*archive = (struct archive){ 0 };
	selection_parse(&archive->selection, cli, argc, argv,
			CLI_FLAGS({ "since", .value = &since }, { "until", .value = &until },
				  { "csv", .given = &archive->csv },
				  { "state-dir", .values = &archive->copies }, { .more = flags }));
	archive->since = since ? archive_parse_time(cli, "since", since) : 0;
	archive->until = until ? archive_parse_time(cli, "until", until) : INT64_MAX;
	if (archive->until < archive->since)
		cli_usage_error(cli, "--until %s is before --since %s",
				units_time_text(archive->until).text,
				units_time_text(archive->since).text);
	if (archive->csv && cli->json)
		cli_usage_error(cli, "choose one of --json and --csv");
}

static bool can_read(const struct host_store *store, const char *name)
{
	AUTO_CLOSE int fd = history_open_file(store->fd, name, ".", O_RDONLY);
	const struct passwd *account;

	if (fd < 0 || geteuid() == 0 || history_owner(fd) != geteuid())
		return fd >= 0;
	/* The uid may have been another account's, and root may not have noticed yet. */
	account = getpwnam(name);
	errno = EACCES;
	return account && account->pw_uid == geteuid();
}

/* With no name, the caller. */
static int list_one(struct host_store *store, const char *name, struct error *err)
{
	AUTO_ACCOUNT struct account account = { 0 };
	int result = name ? account_by_name(&account, name, err)
			  : account_by_uid(&account, geteuid(), err);

	name = result == 0 ? account.name : name;
	/* A deleted account's history stays until it expires. */
	if (store->fd >= 0 && name && can_read(store, name))
		result = 0;
	else if (result == 0 && geteuid() != 0 && account.uid != geteuid() &&
		 (store->fd < 0 || errno != ENOENT))
		result = fail(err, "only root and its managers can read the history of %s", name);
	if (result == 0 && name)
		result = string_set_add(&store->accounts, name, err);
	return result;
}

static bool is_member(const char *name, gid_t gid)
{
	AUTO_ACCOUNT struct account account = { 0 };
	struct error ignored;

	return account_by_name(&account, name, &ignored) == 0 && account_has_gid(&account, gid);
}

static bool is_chosen(const struct archive *archive, const char *name)
{
	const struct selection *selection = &archive->selection;

	for (size_t i = 0; i < selection->name_count; i++)
		if (strcmp(selection->names[i], name) == 0)
			return true;
	return selection->group ? is_member(name, archive->gid) : !selection->name;
}

/* An account of another host is only a name here. The copy's own modes say who may read it. */
static int list_many(const struct archive *archive, struct host_store *store, struct error *err)
{
	AUTO_CLOSEDIR DIR *folder = path_list(store->fd);
	const struct dirent *entry;
	size_t closed = 0;

	for (size_t seen = 0; folder && (entry = path_next(folder)); seen++) {
		const char *name = entry->d_name;

		if (store->copy && seen == COPY_MAX_ENTRIES)
			return fail(err, "its history has more than %d entries", COPY_MAX_ENTRIES);
		if (!(store->copy ? history_valid_name(name) : can_read(store, name)) ||
		    !is_chosen(archive, name))
			continue;
		if (store->copy && !archive->selection.name &&
		    faccessat(store->fd, name, R_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == EACCES)
			closed++;
		else if (string_set_add(&store->accounts, name, err) < 0)
			return -1;
	}
	if (errno)
		return fail_errno(err, "cannot list the history in %s",
				  store->copy ?: archive->inventory.state_dir);
	if (closed)
		log_stderr("warning: %zu of the accounts in %s are closed to you", closed,
			   store->copy);
	return 0;
}

static void sort_accounts(struct host_store *store)
{
	if (store->accounts.count > 1)
		qsort(store->accounts.items, store->accounts.count, sizeof(char *),
		      compare_naturally);
}

int archive_list(struct archive *archive, struct error *err)
{
	const struct selection *selection = &archive->selection;
	const char *state_dir = archive->inventory.state_dir;
	struct host_store *store = archive->stores;
	int result = 0;

	string_set_free(&store->accounts);
	store->accounts = (struct string_set){ 0 };
	if (store->fd < 0 && (store->fd = history_open_store(state_dir)) < 0 && errno != ENOENT)
		return errno == EPERM
			       ? fail(err,
				      "%s/" HISTORY_FOLDER " must belong to root and be "
				      "closed to others' writes",
				      state_dir)
			       : fail_errno(err, "cannot open %s/" HISTORY_FOLDER, state_dir);
	if (!selection->name && !selection_is_many(selection) && geteuid() != 0)
		result = list_one(store, NULL, err);
	else if (!selection->name && store->fd >= 0)
		result = list_many(archive, store, err);
	for (size_t i = 0; result == 0 && i < selection->name_count; i++)
		result = list_one(store, selection->names[i], err);
	sort_accounts(store);
	return result;
}

/* One that is bad is reported and left out. */
static int open_copies(struct archive *archive, struct error *err)
{
	const struct selection *selection = &archive->selection;

	for (size_t i = 0; i < archive->copies.count; i++) {
		struct host_store copy = { .fd = -1, .copy = archive->copies.items[i] };

		if (copy_open(&copy, err) < 0 || list_many(archive, &copy, err) < 0) {
			log_stderr("%s is left out: %s", copy.copy, err->text);
			host_store_close(&copy);
			archive->failed = true;
			continue;
		}
		sort_accounts(&copy);
		copy_add(archive, &copy);
	}
	if (archive->store_count == 0)
		return fail(err, "there is no history to read");
	copies_name_apart(archive);
	for (size_t i = 0; i < selection->name_count; i++) {
		bool found = false;

		FOR_EACH_STORE(copy, archive)
			found |= string_set_has(&copy->accounts, selection->names[i]);
		if (!found)
			log_stderr("warning: no copy has records of %s", selection->names[i]);
	}
	return 0;
}

int archive_open(struct archive *archive, const struct cli *cli, struct error *err)
{
	const struct inventory *inventory = &archive->inventory;

	if (inventory_open(&archive->inventory, cli, INVENTORY_LOOK, err) < 0 ||
	    (archive->selection.group &&
	     group_by_name(&archive->gid, archive->selection.group, err) < 0))
		return -1;
	archive->stores = calloc(archive->copies.count + 1, sizeof(*archive->stores));
	if (!archive->stores)
		return fail_memory(err);
	/* How long this host keeps its own records has no bearing on a copy. */
	if (archive->copies.count)
		return open_copies(archive, err);
	archive->stores[archive->store_count++].fd = -1;
	if (gethostname(archive->stores->host, sizeof(archive->stores->host)) < 0)
		return fail_errno(err, "cannot get the host's name");
	if (inventory->policy_binds && policy_history(inventory->policy) == 0)
		log_stderr("nothing is recorded: the policy has `history = 0`");
	/* What is due to be deleted is not shown. */
	else if (inventory->policy_binds)
		archive->since =
			MAX(archive->since, time(NULL) - policy_history(inventory->policy));
	if (archive->until < archive->since)
		return fail(err,
			    "the records from before %s have expired; the policy's `history` says "
			    "how long they are kept",
			    units_time_text(archive->since).text);
	return archive_list(archive, err);
}

void archive_close(struct archive *archive)
{
	FOR_EACH_STORE(store, archive)
		host_store_close(store);
	free(archive->stores);
	string_set_free(&archive->copies);
	inventory_close(&archive->inventory);
}

static const char *explain_failure(int errnum)
{
	return errnum == ELOOP	  ? "it is reached by a link, and none is followed"
	       : errnum == ENODEV ? "it is not a regular file"
	       : errnum == EFBIG  ? "it holds more than 256M, which no host writes"
				  : strerror(errnum);
}

void archive_note_trouble(struct archive *archive, const struct host_store *store,
			  struct history_reader *reader)
{
	char file[PATH_MAX];

	text_format(file, sizeof(file), "the %s of %s%s%s", reader->file, reader->account,
		    store->copy ? " in " : "", store->copy ? store->copy : "");
	if (reader->damaged)
		log_stderr("warning: skipped %zu damaged record%s in %s", reader->damaged,
			   reader->damaged == 1 ? "" : "s", file);
	if (reader->newer)
		log_stderr("warning: skipped %zu record%s of a newer release in %s", reader->newer,
			   reader->newer == 1 ? "" : "s", file);
	if (reader->errnum)
		log_stderr("cannot read %s: %s", file, explain_failure(reader->errnum));
	archive->failed |= reader->errnum != 0;
	reader->damaged = reader->newer = 0;
}

/* The compiler checks the format where this is called. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
struct short_text archive_time(int64_t time, const char *format)
{
	struct short_text out = { "" };
	time_t when = (time_t)time;
	struct tm local;

	if (localtime_r(&when, &local) && !strftime(out.text, sizeof(out.text), format, &local))
		out.text[0] = '\0';
	return out;
}
