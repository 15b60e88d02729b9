/*
 * sandlock account-changed NAME: takes from a uid what belonged to the account that had it before.
 * The module runs it when it sees a uid under a new name, and so do useradd and userdel.
 */
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>

#include "cli/inventory/caller.h"
#include "cli/sandboxes/forget.h"
#include "launch/history/access.h"
#include "lib/base/acl.h"
#include "lib/base/child.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/pam/stack.h"
#include "lib/spec/units.h"
#include "lib/state/history/store.h"
#include "lib/state/holders.h"
#include "lib/state/log_value.h"
#include "lib/state/overrides.h"
#include "lib/state/workspace/workspace.h"

struct change {
	const struct cli *cli;
	struct inventory inventory;
	uid_t uid;
	const char *name; /* of the account that has the uid now; NULL if none has */
	char earlier[ACCOUNT_NAME_SIZE];
	bool deleted; /* the earlier account was deleted, so a new one of its name inherits nothing
		       */
	bool vouched; /* the caller says that the named account is gone */
};

/* A history's folder or a supervisor's socket, and the account that it is about. */
struct guarded {
	int fd, rights;
	const char *account;
	uid_t owner; /* 0 if it is not known */
};

typedef int guarded_visitor(const struct change *change, const struct guarded *file,
			    struct error *err);

static int each_history(const struct change *change, guarded_visitor *visit, struct error *err)
{
	AUTO_CLOSE int store = history_open_store(change->inventory.state_dir);
	AUTO_CLOSEDIR DIR *folders = store < 0 ? NULL : path_list(store);
	const struct dirent *entry;

	while (folders && (entry = path_next(folders))) {
		AUTO_CLOSE int fd = history_open_file(store, entry->d_name, ".", O_RDONLY);
		struct guarded file = { fd, ACL_READ | ACL_EXECUTE, entry->d_name,
					fd < 0 ? 0 : history_owner(fd) };

		if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
			return fail_errno(err, "cannot open the history of %s", entry->d_name);
		if (fd >= 0 && visit(change, &file, err) < 0)
			return -1;
	}
	/* A store that others can write is never used. */
	return !errno || errno == ENOENT || errno == EPERM
		       ? 0
		       : fail_errno(err, "cannot list the history");
}

static int each_guarded(const struct change *change, guarded_visitor *visit, struct error *err)
{
	const struct inventory *inventory = &change->inventory;

	FOR_EACH_TARGET(target, inventory) {
		AUTO_CLOSE int fd =
			open(target->address.socket.sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct guarded file = { fd, ACL_READ | ACL_WRITE,
					target->report ? target->report->user
						       : target->account.name,
					target->address.uid };
		struct stat status;

		if (fd < 0 && errno != ENOENT && !target_is_run(target))
			return fail_errno(err, "cannot open %s", target->address.socket.sun_path);
		/* The supervisors' account can write in that folder. */
		if (!target_is_run(target) && fd >= 0 && fstat(fd, &status) == 0 &&
		    S_ISSOCK(status.st_mode) && status.st_nlink == 1 &&
		    visit(change, &file, err) < 0)
			return -1;
	}
	return each_history(change, visit, err);
}

/* Lists the uids in data that is older than the list of holders. */
static int enter_holders(const struct change *change, const struct guarded *file, struct error *err)
{
	AUTO_FREE uid_t *uids = NULL;
	ssize_t count = acl_list(file->fd, &uids);

	(void)change;
	holder_note(file->owner, file->account);
	if (count < 0 || (holder_differs(file->owner, file->account) &&
			  holder_replace(file->owner, HOLDER_UNKNOWN) < 0))
		return fail_errno(err, "cannot note who has access to %s", file->account);
	for (ssize_t i = 0; i < count; i++)
		holder_note(uids[i], NULL);
	return 0;
}

/* A login or a reload may have given the uid to its new holder already. */
static bool is_entitled(const struct change *change, const struct guarded *file)
{
	AUTO_ACCOUNT struct account account = { 0 };
	struct error ignored;

	return change->name && account_by_name(&account, file->account, &ignored) == 0 &&
	       ((account.uid == change->uid && !change->deleted) ||
		(change->inventory.policy && caller_manages(change->inventory.policy, &account)));
}

static int revoke_access(const struct change *change, const struct guarded *file, struct error *err)
{
	AUTO_FREE uid_t *uids = NULL;
	ssize_t count = acl_list(file->fd, &uids), kept = 0;

	for (ssize_t i = 0; i < count; i++)
		if (uids[i] != change->uid || is_entitled(change, file))
			uids[kept++] = uids[i];
	if (count < 0 ||
	    (kept < count && acl_grant(file->fd, file->rights, uids, (size_t)kept) < 0))
		return fail_errno(err, "cannot take uid %u's access to %s away", change->uid,
				  file->account);
	return 0;
}

static bool is_earlier_holders(const struct target *target, const void *context)
{
	const struct change *change = context;

	if (target->address.uid != change->uid || target->state == TARGET_STOPPED)
		return false;
	if (change->deleted)
		return true;
	return target->report ? strcmp(target->report->user, change->name) != 0
			      : strcmp(change->earlier, HOLDER_UNKNOWN) != 0;
}

/* A login would join that sandbox, and its processes can read all that is the new account's. */
static int stop_sandboxes(struct change *change, struct error *err)
{
	struct inventory *inventory = &change->inventory;

	ask_again(inventory);
	ask_collect_reports(inventory);
	inventory_keep(inventory, is_earlier_holders, change);
	stop_all(inventory, WIRE_STOP, STOP_ALL);
	for (size_t i = 0; i < inventory->count; i++)
		if (inventory->targets[i].failed)
			return fail(err, "cannot stop the sandbox of %s: %s", change->earlier,
				    inventory->targets[i].err.text);
	return 0;
}

static int drop_overrides(const struct change *change, struct error *err)
{
	const char *state_dir = change->inventory.state_dir,
		   *name = change->name && !change->deleted ? change->name : HOLDER_UNKNOWN;
	char balance[PATH_MAX];
	struct overrides own;

	text_format(balance, sizeof(balance), "%s/" BALANCES_FOLDER "/%u", state_dir, change->uid);
	if (access(balance, F_OK) == 0 && unlink(balance) < 0)
		return fail_errno(err, "cannot remove %s", balance);
	/* Overrides stored under another name read as empty, and writing those deletes the file. */
	if (overrides_read(&own, state_dir, change->uid, name, err) < 0)
		own = (struct overrides){ 0 };
	return overrides_write(&own, state_dir, change->uid, name, err);
}

/* What is stored under the new account's name goes on as NAME~UID, or NAME~UID~2 and so on. */
static int set_aside(const struct change *change, struct error *err)
{
	const struct inventory *inventory = &change->inventory;
	AUTO_CLOSE int store = history_open_store(inventory->state_dir);
	char aside[NAME_MAX + 1];

	text_format(aside, sizeof(aside), "%.200s~%u", change->name, change->uid);
	for (int n = 2; workspace_name_is_taken(inventory->state_dir, aside) ||
			faccessat(store, aside, F_OK, 0) == 0;
	     n++)
		text_format(aside, sizeof(aside), "%.200s~%u~%d", change->name, change->uid, n);
	if (workspace_rename(inventory->state_dir, change->name, aside, err) < 0)
		return -1;
	if (store >= 0 && history_valid_name(change->name) &&
	    renameat(store, change->name, store, aside) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot rename the history of %s", change->name);
	return 0;
}

static int open_inventory(struct change *change, struct error *err)
{
	if (change->inventory.cli)
		return 0;
	if (inventory_open(&change->inventory, change->cli, INVENTORY_LOOK, err) < 0 ||
	    inventory_find(&change->inventory, NULL, NULL, err) < 0)
		return -1;
	if (!change->inventory.policy)
		return fail(err, "cannot tell where things are stored; run `sandlock check`");
	ask_status(&change->inventory, false, QUERY_SHORT_TIMEOUT);
	return 0;
}

static int take_from_uid(struct change *change, struct error *err)
{
	caller_act_for(change->uid);
	if (open_inventory(change, err) < 0 || each_guarded(change, revoke_access, err) < 0 ||
	    (change->name && stop_sandboxes(change, err) < 0))
		return -1;
	return drop_overrides(change, err);
}

int uid_release(const struct cli *cli, uid_t uid, const char *successor, struct error *err)
{
	struct change change = { cli, .uid = uid, .name = successor, .earlier = "that uid" };
	int result = take_from_uid(&change, err);

	inventory_close(&change.inventory);
	return result;
}

/* A deleted account's sandbox runs on, and keeps its entry, until the uid has a new holder. */
static int hand_over(struct change *change, struct error *err)
{
	if (take_from_uid(change, err) < 0 ||
	    (change->name && change->deleted && set_aside(change, err) < 0))
		return -1;
	log_system(LOG_NOTICE, "event=account-changed uid=%u was=%s now=%s", change->uid,
		   log_value(change->earlier).text,
		   log_value(change->name ? change->name : "-").text);
	return 0;
}

static bool read_earlier(struct change *change, uid_t uid)
{
	char entry[ACCOUNT_NAME_SIZE];
	bool found = holder_read(uid, entry);

	change->uid = uid;
	change->deleted = entry[0] == HOLDER_DELETED && entry[1];
	text_format(change->earlier, sizeof(change->earlier), "%s", entry + change->deleted);
	return found;
}

/*
 * Returns 1 if the earlier name, or else some account, still has the uid. A directory that is down
 * often says ENOENT, which other lookups take for "no such account". Nothing is deleted on that.
 */
static int still_held(const struct change *change, bool by_name, struct error *err)
{
	const struct passwd *entry;

	errno = 0;
	entry = by_name ? getpwnam(change->earlier) : getpwuid(change->uid);
	if (entry || !errno)
		return entry && entry->pw_uid == change->uid;
	return fail_errno(
		err,
		"cannot tell whether %s still exists; try again when every source of "
		"accounts in /etc/nsswitch.conf answers, or if it was deleted or renamed, "
		"run `sandlock " HOLDERS_COMMAND " --deleted %s`",
		change->earlier, change->earlier);
}

static int write_holder(const struct change *change, const char *name, struct error *err)
{
	return holder_replace(change->uid, name) < 0
		       ? fail_errno(err, "cannot write in " HOLDERS_FOLDER)
		       : 0;
}

/* With --deleted, hands the uid to its new account now: its login could not confirm the deletion.
 */
static int pass_on(struct change *change, const char *holder, struct error *err)
{
	char name[ACCOUNT_NAME_SIZE];
	bool failed;

	if (strcmp(holder, change->earlier) == 0)
		return 0;
	text_format(name, sizeof(name), "%s", holder);
	change->name = name;
	failed = hand_over(change, err) < 0 || write_holder(change, name, err) < 0;
	change->name = NULL;
	return failed ? -1 : 0;
}

static int after_deletion(struct change *change, DIR *folder, const char *name, struct error *err)
{
	char tombstone[ACCOUNT_NAME_SIZE];
	const struct passwd *holder;
	const struct dirent *entry;
	int64_t uid;
	int held;

	text_format(tombstone, sizeof(tombstone), "%c%s", HOLDER_DELETED, name);
	while ((entry = path_next(folder))) {
		if (units_integer(entry->d_name, &uid, err) < 0 ||
		    !read_earlier(change, (uid_t)uid) || strcmp(change->earlier, name) != 0)
			continue;
		if (change->vouched && (holder = getpwuid(change->uid))) {
			if (pass_on(change, holder->pw_name, err) < 0)
				return -1;
			continue;
		}
		/* If the uid has a new account, that account's first login does this. */
		held = change->vouched ? 0 : still_held(change, false, err);
		if (held < 0 || (!held && (write_holder(change, tombstone, err) < 0 ||
					   hand_over(change, err) < 0)))
			return -1;
	}
	return errno ? fail_errno(err, "cannot list " HOLDERS_FOLDER) : 0;
}

/* Where nothing has been stored yet, the first confined login begins the list. */
static int begin_holders(struct change *change, struct error *err)
{
	AUTO_CLOSE int store = -1;

	if (open_inventory(change, err) < 0)
		return -1;
	store = history_open_store(change->inventory.state_dir);
	if (store < 0 && errno == ENOENT && change->inventory.count == 0)
		return 0;
	return holders_begin(false) || errno == EEXIST
		       ? 0
		       : fail_errno(err, "cannot make " HOLDERS_FOLDER);
}

static int complete_holders(struct change *change, struct error *err)
{
	if (open_inventory(change, err) < 0 || each_guarded(change, enter_holders, err) < 0)
		return -1;
	return holders_mark_complete() < 0 ? fail_errno(err, "cannot change " HOLDERS_FOLDER) : 0;
}

static int settle(struct change *change, const char *name, struct error *err)
{
	AUTO_ACCOUNT struct account account = { 0 };
	AUTO_CLOSEDIR DIR *folder = NULL;
	int alias;

	if (access(HOLDERS_FOLDER, F_OK) < 0 && begin_holders(change, err) < 0)
		return -1;
	/* Of two first logins, the second must not clear away what the first has begun. */
	if (!(folder = opendir(HOLDERS_FOLDER)) || flock(dirfd(folder), LOCK_EX) < 0)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot lock " HOLDERS_FOLDER);
	if (!holders_are_complete() && complete_holders(change, err) < 0)
		return -1;
	if (account_by_name(&account, name, err) < 0)
		return err->errnum == ENOENT || (change->vouched && !getpwnam(name))
			       ? after_deletion(change, folder, name, err)
			       : -1;
	if (!holder_differs(account.uid, account.name) || !read_earlier(change, account.uid))
		return 0;
	change->name = account.name;
	/* Two names that have one uid at the same time are one account. */
	alias = change->deleted || strcmp(change->earlier, HOLDER_UNKNOWN) == 0
			? 0
			: still_held(change, true, err);
	if (alias < 0 || (!alias && hand_over(change, err) < 0))
		return -1;
	return write_holder(change, account.name, err);
}

/* The hooks name no policy. Where no login reads the default one, they mean that of the logins. */
static const char *conf_of_logins(const struct stacks *stacks)
{
	const char *conf = NULL;

	for (size_t i = 0; i < stacks->count; i++) {
		const struct stack_line *line = stack_our_line(&stacks->items[i]);

		if (line && (!conf || stack_line_reads(line, SANDLOCK_CONF)))
			conf = stack_line_arguments(line).conf;
	}
	return conf ? conf : SANDLOCK_CONF;
}

static int account_changed_main(struct cli *cli, int argc, char **argv)
{
	AUTO_STACKS struct stacks stacks = { 0 };
	struct change change = { .cli = cli };
	struct error err;
	int result;

	cli_parse(cli, argc, argv, CLI_FLAGS({ "deleted", .given = &change.vouched }));
	if (optind != argc - 1)
		cli_usage_error(cli, "name one account");
	/* Under su, the limits and the real ids are the calling user's. */
	own_limits_lift();
	if (geteuid() != 0 || identity_set_ids(0, 0) < 0)
		result = fail(&err, "only root can use `sandlock " HOLDERS_COMMAND "`");
	else
		result = stacks_read(&stacks, &err);
	if (result == 0 && strcmp(cli->conf, SANDLOCK_CONF) == 0)
		cli->conf = conf_of_logins(&stacks);
	if (result == 0)
		result = settle(&change, argv[optind], &err);
	inventory_close(&change.inventory);
	return result < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct command command_account_changed = {
	.name = HOLDERS_COMMAND,
	.summary = "Take from a uid what its earlier account had",
	.arguments = "[--deleted] NAME",
	.help = "  --deleted      NAME is gone, even if a source of accounts does not answer\n",
	.main = account_changed_main,
};
