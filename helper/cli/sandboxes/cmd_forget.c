/* sandlock forget: deletes all that is stored about one account, by its name and by its uids. */
#include <fcntl.h>
#include <pwd.h>
#include <stdarg.h>

#include "cli/sandboxes/forget.h"
#include "launch/shared_record.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/state/holders.h"
#include "lib/state/turns.h"
#include "lib/state/workspace/tool.h"

#define NOT_REACHED                                                                                \
	"Not reached: syslog, the policy, the home, exports, backups, other hosts, and its uid "   \
	"in the records of accounts that it managed."

struct erasure {
	struct inventory inventory;
	const char *name;
	struct account live;	   /* empty if no account has the name now */
	struct string_set folders; /* NAME, and NAME~UID for the earlier accounts of that name */
	struct uids uids;	   /* those under which nobody else has stored anything since */
	bool force;
	json_object *removed;
};

/* The other account that has the uid now, or NULL. */
static const char *successor_of(const struct erasure *e, uid_t uid)
{
	const struct passwd *entry = e->live.name && e->live.uid == uid ? NULL : getpwuid(uid);

	return entry ? entry->pw_name : NULL;
}

/* NAME~UID means that uid only if NAME has another now. Else its entry is about the later NAME. */
static bool was_holder(const struct erasure *e, uid_t uid)
{
	char held[ACCOUNT_NAME_SIZE], retired[ACCOUNT_NAME_SIZE + 16];
	const char *name = holder_read(uid, held) ? held + (held[0] == HOLDER_DELETED) : e->name;
	const struct passwd *present;

	text_format(retired, sizeof(retired), "%s~%u", name, uid);
	return strcmp(name, e->name) == 0 || (strcmp(retired, e->name) == 0 &&
					      (present = getpwnam(name)) && present->pw_uid != uid);
}

static bool is_its_folder(const struct erasure *e, const char *name)
{
	const char *suffix = name + strlen(e->name);

	return text_starts(name, e->name) &&
	       (!*suffix || (*suffix == '~' && !suffix[strspn(suffix, "~" DIGITS)] &&
			     !strchr(e->name, '~') && !getpwnam(name)));
}

static int find_in(struct erasure *e, const char *top, const char *name, bool by_uid,
		   struct error *err)
{
	AUTO_CLOSEDIR DIR *folder = NULL;
	const struct dirent *entry;
	char path[PATH_MAX];

	text_format(path, sizeof(path), "%s%s", top, name);
	folder = opendir(path);
	while (folder && (entry = path_next(folder))) {
		uid_t uid = (uid_t)strtoul(entry->d_name, NULL, 10);

		if (by_uid ? !strchr(entry->d_name, '.') && was_holder(e, uid) &&
				     uids_add(&e->uids, uid, err) < 0
			   : is_its_folder(e, entry->d_name) &&
				     string_set_add(&e->folders, entry->d_name, err) < 0)
			return -1;
	}
	return errno && errno != ENOENT ? fail_errno(err, "cannot list %s", path) : 0;
}

static int find_and_check(struct erasure *e, bool stopped, struct error *err)
{
	if (find_in(e, e->inventory.state_dir, "/" HISTORY_FOLDER, false, err) < 0 ||
	    find_in(e, e->inventory.state_dir, "/workspaces", false, err) < 0 ||
	    find_in(e, HOLDERS_FOLDER, "", true, err) < 0 ||
	    (e->live.name && was_holder(e, e->live.uid) &&
	     uids_add(&e->uids, e->live.uid, err) < 0))
		return -1;
	for (size_t i = 0; !e->force && i < e->folders.count; i++)
		if (check_exported(e->inventory.state_dir, e->folders.items[i], NULL, stopped,
				   err) < 0)
			return fail(err, "nothing of %s was deleted: %s", e->name, err->text);
	return 0;
}

static void tell(struct erasure *e, const char *kind, const char *what)
{
	json_object *json = json_object_new_object();

	cli_add_text(json, "kind", kind);
	cli_add_text(json, "path", what);
	json_object_array_add(e->removed, json);
	if (e->inventory.cli->json)
		return;
	printf("%s %s: ", e->inventory.dry_run ? "would remove" : "removed", kind);
	text_print(stdout, "", what);
	putchar('\n');
}

/* Also root's runs as the account. A run of the uid's next account is not its own. */
static bool is_its_sandbox(const struct target *target, const void *erasure)
{
	const struct erasure *e = erasure;
	bool its = target->report && strcmp(target->report->user, e->name) == 0;

	for (size_t i = 0; !its && i < e->uids.count; i++)
		its = e->uids.items[i] == target->address.uid && !successor_of(e, e->uids.items[i]);
	return its && target->state != TARGET_STOPPED;
}

static int stop(struct erasure *e, struct error *err)
{
	struct inventory *inventory = &e->inventory;

	if (inventory_find(inventory, NULL, NULL, err) < 0)
		return -1;
	ask_status(inventory, false, QUERY_TIMEOUT);
	inventory_keep(inventory, is_its_sandbox, e);
	stop_all(inventory, WIRE_STOP, STOP_ALL);
	FOR_EACH_TARGET(target, inventory) {
		if (target->failed)
			return fail(err, "nothing of %s was deleted: %s", e->name,
				    target->err.text);
		tell(e, "sandbox", target->address.socket.sun_path);
	}
	return 0;
}

/* rm follows no link, neither at the end of the path nor beneath it. */
PRINTF_LIKE(4, 5)
static int erase(struct erasure *e, struct error *err, const char *kind, const char *format, ...)
{
	AUTO_CLOSE int top = open("/", O_PATH | O_CLOEXEC);
	char path[PATH_MAX];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	errno = ENAMETOOLONG;
	if (length >= PATH_MAX || faccessat(top, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot look at %s", path);
	if (!e->inventory.dry_run && tool_delete(top, path, err) < 0)
		return -1;
	tell(e, kind, path);
	return 0;
}

static int erase_folders(struct erasure *e, const char *name, struct error *err)
{
	const char *state_dir = e->inventory.state_dir;
	struct workspace_list list;
	int result = workspace_list(state_dir, name, &list, err);

	/* One at a time, so that each is whole or gone wherever this is cut short. */
	for (size_t i = 0; result == 0 && !e->inventory.dry_run && i < list.count; i++)
		result = workspace_delete(&list.items[i], err);
	free(list.items);
	return result < 0 || erase(e, err, "workspaces", "%s/workspaces/%s", state_dir, name) < 0
		       ? -1
		       : erase(e, err, "history", "%s/" HISTORY_FOLDER "/%s", state_dir, name);
}

/* They are filed by uid, and may have been set before a first login, but they say whose they are.
 */
static int erase_overrides(struct erasure *e, struct error *err)
{
	const char *state_dir = e->inventory.state_dir;
	AUTO_UIDS struct uids uids = { 0 };
	struct overrides set;
	char path[PATH_MAX];

	if (overrides_list(state_dir, &uids, err) < 0)
		return -1;
	for (size_t i = 0; i < uids.count; i++) {
		if (overrides_read(&set, state_dir, uids.items[i], e->name, err) < 0 ||
		    !(set.extension_count || set.restriction_count || set.paused))
			continue;
		set = (struct overrides){ 0 };
		if (!e->inventory.dry_run &&
		    overrides_write(&set, state_dir, uids.items[i], e->name, err) < 0)
			return -1;
		text_format(path, sizeof(path), "%s/overrides/%u", state_dir, uids.items[i]);
		tell(e, "overrides", path);
	}
	return 0;
}

static int erase_uid(struct erasure *e, uid_t uid, struct error *err)
{
	const struct inventory *inventory = &e->inventory;
	char successor[ACCOUNT_NAME_SIZE];
	struct address logins, runs;
	struct stat status;

	text_format(successor, sizeof(successor), "%s", successor_of(e, uid) ?: "");
	if (address_make(&logins, inventory->runtime_dir, uid, NULL, err) < 0 ||
	    address_make(&runs, inventory->runtime_dir, uid, "run", err) < 0 ||
	    erase(e, err, "balance", "%s/" BALANCES_FOLDER "/%u", inventory->state_dir, uid) < 0 ||
	    erase(e, err, "overrides", "%s/overrides/%u.new", inventory->state_dir, uid) < 0 ||
	    erase(e, err, "rates", DEFAULT_STATE_DIR "/" TURNS_FOLDER "/%u", uid) < 0 ||
	    (!inventory->dry_run &&
	     uid_release(inventory->cli, uid, *successor ? successor : NULL, err) < 0) ||
	    erase(e, err, "namespaces", "%s", shared_record_path(&logins).text) < 0 ||
	    (!*successor && text_starts(runs.dir, ADDRESS_USER_DIR) &&
	     lstat(runs.dir, &status) == 0 && status.st_uid == uid &&
	     erase(e, err, "runs", "%s", runs.dir) < 0) ||
	    (!*successor &&
	     erase(e, err, "deputy", "%s", address_of_deputy(&logins).socket.sun_path) < 0) ||
	    erase(e, err, "uid", HOLDERS_FOLDER "/%u", uid) < 0)
		return -1;
	if (*successor && !inventory->dry_run)
		holder_note(uid, successor);
	return 0;
}

/* Every refusal comes before the first deletion. */
static int forget(struct erasure *e, struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	const struct inventory *inventory = &e->inventory;
	struct address logins;

	if (find_and_check(e, false, err) < 0 || stop(e, err) < 0)
		return -1;
	/* The lock keeps a login from storing anew what is being deleted. */
	if (!inventory->dry_run && e->live.name && was_holder(e, e->live.uid)) {
		if (address_make(&logins, inventory->runtime_dir, e->live.uid, NULL, err) < 0 ||
		    address_lock(&lock, &logins, clock_now() + QUERY_TIMEOUT, err) < 0)
			return -1;
		if (access(logins.socket.sun_path, F_OK) == 0)
			return fail(err,
				    "%s has logged in again, so nothing was deleted; set "
				    "deny_login to keep it out",
				    e->name);
	}
	/* Again, since a process may save its work when it is told to end. */
	if (!inventory->dry_run && (find_and_check(e, true, err) < 0 ||
				    workspace_clear_deleted(inventory->state_dir, err) < 0))
		return -1;
	if (erase_overrides(e, err) < 0)
		return -1;
	for (size_t i = 0; i < e->folders.count; i++)
		if (erase_folders(e, e->folders.items[i], err) < 0)
			return -1;
	/* The holder's entry goes last, as it keeps whatever is left from the uid's next account.
	 */
	for (size_t i = 0; i < e->uids.count; i++)
		if (erase_uid(e, e->uids.items[i], err) < 0)
			return -1;
	return 0;
}

static int open_erasure(struct erasure *e, const struct cli *cli, struct error *err)
{
	if (geteuid() != 0 || tag_get(0, &(struct tag){ 0 }))
		return fail(err, "only root, outside any sandbox, can use `sandlock forget`");
	if (inventory_open(&e->inventory, cli, INVENTORY_CHANGE, err) < 0)
		return -1;
	if (!e->inventory.policy)
		return fail(err, "cannot tell where things are stored; run `sandlock check`");
	if (account_by_name(&e->live, e->name, err) < 0)
		return err->errnum == ENOENT ? 0 : -1;
	e->name = e->live.name;
	return 0;
}

static int forget_main(struct cli *cli, int argc, char **argv)
{
	struct erasure e = { 0 };
	json_object *json;
	struct error err;
	bool failed;
	size_t count;

	cli_parse(cli, argc, argv,
		  CLI_FLAGS({ "force", .given = &e.force }, { "dry-run", .given = &cli->dry_run }));
	if (optind != argc - 1 || !history_valid_name(argv[optind]))
		cli_usage_error(cli, "name one account");
	e.name = argv[optind];
	json = json_object_new_object();
	cli_add_text(json, "user", e.name);
	cli_add_bool(json, "dry_run", cli->dry_run);
	e.removed = cli_add_array(json, "removed");
	failed = open_erasure(&e, cli, &err) < 0 || forget(&e, &err) < 0;
	cli_add_bool(json, "ok", !failed);
	count = json_object_array_length(e.removed);
	if (count && !cli->dry_run)
		log_system(LOG_NOTICE, "event=forget user=%s by_uid=0 removed=%zu",
			   log_value(e.name).text, count);
	if (cli->json)
		cli_print_json(json_object_get(json));
	else if (!failed)
		puts(count ? NOT_REACHED : "Nothing is stored under that name.");
	json_object_put(json);
	inventory_close(&e.inventory);
	account_free(&e.live);
	string_set_free(&e.folders);
	uids_free(&e.uids);
	return failed ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct command command_forget = {
	.name = "forget",
	.summary = "Delete all that is stored about an account",
	.arguments = "NAME [--force] [--dry-run]",
	.help = "  --force        even work that was never exported\n" DRY_RUN_HELP,
	.reports = true,
	.main = forget_main,
};
