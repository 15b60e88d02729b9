/*
 * sandlock account-changed NAME: takes from a uid what belonged to the account that had it before.
 * The module runs it when it sees a uid under a new name, and so do useradd and userdel.
 */
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <string.h>

#include "cli/sandboxes/caller.h"
#include "cli/sandboxes/query.h"
#include "cli/sandboxes/stop.h"
#include "launch/history/access.h"
#include "lib/base/acl.h"
#include "lib/base/log.h"
#include "lib/base/own_limits.h"
#include "lib/base/path.h"
#include "lib/history/store.h"
#include "lib/protocol/holders.h"
#include "lib/protocol/log_value.h"
#include "lib/protocol/overrides.h"
#include "lib/spec/units.h"

struct change {
	struct inventory inventory;
	uid_t uid;
	const char *name; /* of the account that has the uid now; NULL if none has */
	char earlier[ACCOUNT_NAME_SIZE];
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

	for (struct target *target = inventory->targets; target != inventory_end(inventory);
	     target++) {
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

/* For what was stored before the holders were, or after their folder was deleted. */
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
	struct account account = { 0 };
	struct error ignored;
	bool entitled =
		change->name && account_by_name(&account, file->account, &ignored) == 0 &&
		(account.uid == change->uid ||
		 (change->inventory.policy && caller_manages(change->inventory.policy, &account)));

	account_free(&account);
	return entitled;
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
	return target->report ? strcmp(target->report->user, change->name) != 0
			      : strcmp(change->earlier, HOLDER_UNKNOWN) != 0;
}

/* A login would join that sandbox, and its processes can read all that is the new account's. */
static int stop_sandboxes(struct change *change, struct error *err)
{
	struct inventory *inventory = &change->inventory;

	query_again(inventory);
	query_collect_reports(inventory);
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
		   *name = change->name ? change->name : HOLDER_UNKNOWN;
	struct overrides own;

	/* Another name's read as none, and writing none deletes the file. */
	if (overrides_read(&own, state_dir, change->uid, name, err) < 0)
		own = (struct overrides){ 0 };
	return overrides_write(&own, state_dir, change->uid, name, err);
}

static int open_inventory(struct change *change, const struct cli *cli, struct error *err)
{
	if (change->inventory.cli)
		return 0;
	if (inventory_open(&change->inventory, cli, INVENTORY_LOOK, err) < 0 ||
	    inventory_find(&change->inventory, NULL, NULL, err) < 0)
		return -1;
	query_status(&change->inventory, false, QUERY_SHORT_TIMEOUT);
	return 0;
}

/* A deleted account's sandbox runs on, and keeps its entry, until the uid has a new holder. */
static int hand_over(struct change *change, const struct cli *cli, struct error *err)
{
	caller_act_for(change->uid);
	if (open_inventory(change, cli, err) < 0 || each_guarded(change, revoke_access, err) < 0 ||
	    (change->name && stop_sandboxes(change, err) < 0) || drop_overrides(change, err) < 0)
		return -1;
	log_system(LOG_NOTICE, "event=account-changed uid=%u was=%s now=%s", change->uid,
		   log_value(change->earlier).text,
		   log_value(change->name ? change->name : "-").text);
	return 0;
}

static int after_deletion(struct change *change, const struct cli *cli, const char *name,
			  struct error *err)
{
	AUTO_CLOSEDIR DIR *folder = opendir(HOLDERS_FOLDER);
	const struct dirent *entry;
	struct account present = { 0 };
	int64_t uid;

	while (folder && (entry = path_next(folder))) {
		if (units_integer(entry->d_name, &uid, err) < 0 ||
		    !holder_read((uid_t)uid, change->earlier) || strcmp(change->earlier, name) != 0)
			continue;
		change->uid = (uid_t)uid;
		/* A new holder's own turn will come. */
		if (account_by_uid(&present, change->uid, err) == 0)
			account_free(&present);
		else if (hand_over(change, cli, err) < 0)
			return -1;
	}
	return errno && errno != ENOENT ? fail_errno(err, "cannot list " HOLDERS_FOLDER) : 0;
}

/* Where nothing has been stored yet, the first confined login begins the list. */
static int begin_holders(struct change *change, const struct cli *cli, struct error *err)
{
	AUTO_CLOSE int store = -1;

	if (open_inventory(change, cli, err) < 0)
		return -1;
	store = history_open_store(change->inventory.state_dir);
	if ((store < 0 && errno == ENOENT && change->inventory.count == 0) || !holders_begin())
		return 0;
	return each_guarded(change, enter_holders, err);
}

static int settle(struct change *change, const struct cli *cli, const char *name, struct error *err)
{
	__attribute__((cleanup(account_free))) struct account account = { 0 }, alias = { 0 };

	if (access(HOLDERS_FOLDER, F_OK) < 0 && begin_holders(change, cli, err) < 0)
		return -1;
	if (account_by_name(&account, name, err) < 0)
		return err->errnum == ENOENT ? after_deletion(change, cli, name, err) : -1;
	if (!holder_differs(account.uid, account.name) ||
	    !holder_read(account.uid, change->earlier))
		return 0;
	change->uid = account.uid;
	change->name = account.name;
	/* Two names that have one uid at the same time are one account. */
	if ((account_by_name(&alias, change->earlier, err) < 0 || alias.uid != account.uid) &&
	    hand_over(change, cli, err) < 0)
		return -1;
	return holder_replace(account.uid, account.name) < 0
		       ? fail_errno(err, "cannot write in " HOLDERS_FOLDER)
		       : 0;
}

static int account_changed_main(struct cli *cli, int argc, char **argv)
{
	struct change change = { 0 };
	struct error err;
	int result;

	cli_option(cli, argc, argv, NULL, NULL);
	if (optind != argc - 1)
		cli_usage_error(cli, "name one account");
	/* Under su, the limits and the real ids are the calling user's. */
	own_limits_lift();
	if (geteuid() != 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
		result = fail(&err, "only root can use `sandlock " HOLDERS_COMMAND "`");
	else
		result = settle(&change, cli, argv[optind], &err);
	inventory_close(&change.inventory);
	return result < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct command command_account_changed = {
	.name = HOLDERS_COMMAND,
	.summary = "Take from a uid what its earlier account had",
	.arguments = "NAME",
	.main = account_changed_main,
};
