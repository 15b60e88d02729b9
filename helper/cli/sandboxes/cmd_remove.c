/* sandlock remove: stops a sandbox and deletes its workspaces. */
#include <string.h>

#include "cli/sandboxes/forget.h"

/* An unnamed run is a sandbox of its own, which removing its account's does not stop. */
static int check_not_held(const struct workspace *ws, struct error *err)
{
	bool taken = false;
	AUTO_CLOSE int hold = workspace_hold(ws, &taken, err);

	if (taken)
		return fail(err,
			    "an unnamed run is using its workspace for %s; find that in "
			    "`sandlock list` and stop it, or add --force",
			    ws->workdir);
	/* A full disk must not prevent the removal. A lock that cannot be made has no holder. */
	return hold < 0 && err->errnum != ENOSPC ? -1 : 0;
}

int check_exported(const char *state_dir, const char *account, const char *run, bool stopped,
		   struct error *err)
{
	struct workspace_list list;
	int unexported = workspace_list(state_dir, account, &list, err);

	if (unexported == 0 && list.unreadable > 0)
		unexported =
			fail(err, "a workspace of its account cannot be read, and may hold work "
				  "that was never exported; mend it, or add --force");
	for (size_t i = 0; unexported == 0 && i < list.count; i++) {
		const struct workspace *ws = &list.items[i];
		bool own_run = ws->run[0] && ws->uid == geteuid();

		if (!run || strcmp(ws->run, run) == 0)
			unexported = stopped && check_not_held(ws, err) < 0
					     ? -1
					     : workspace_unexported(ws, err);
		if (unexported > 0)
			error_format(err, 0,
				     "its changes to %s have not been exported; save them with "
				     "`sandlock workspace %s%s%s --export DIR`, or add --force",
				     ws->workdir, own_run ? "" : account,
				     ws->run[0] && !own_run ? "/" : "", ws->run);
	}
	free(list.items);
	return unexported ? -1 : 0;
}

/* A refusal comes before the stop, so that it changes nothing. */
static int check_target(const struct inventory *inventory, const struct target *target, bool force,
			struct error *err)
{
	if (tag_get(0, &(struct tag){ 0 }))
		return fail(err,
			    "a sandbox cannot be removed from inside; `sandlock stop` ends it");
	if (geteuid() != 0 && !target_is_run(target) && target->state != TARGET_STOPPED)
		return fail(err, "only root can remove the sandbox of an account's logins");
	return force ? 0
		     : check_exported(inventory->state_dir, target->account.name,
				      target->address.name, false, err);
}

/* The lock keeps a new login from mounting what is being deleted. */
static int delete_stopped(const struct inventory *inventory, struct target *target, bool force,
			  struct error *err)
{
	const struct address *address = &target->address;
	bool ours = geteuid() == (target_is_run(target) ? address->uid : 0) &&
		    !target_has_lost_uid(target);
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	int count;

	if (ours && address_lock(&lock, address, clock_now() + QUERY_TIMEOUT, err) < 0)
		return -1;
	if (ours && access(address->socket.sun_path, F_OK) == 0)
		return fail(err,
			    "it has been started again, so nothing was deleted; set deny_login "
			    "to keep the account out");
	/* Again, since a process may save its work when it is told to end. */
	if (!force && check_exported(inventory->state_dir, target->account.name, address->name,
				     true, err) < 0)
		return -1;
	count = workspace_remove(inventory->state_dir, target->account.name, address->name, err);
	if (count < 0)
		return -1;
	action_log("remove", target->account.name, address->name, "workspaces=%d force=%s", count,
		   force ? "yes" : "no");
	target->workspace_count = (size_t)count;
	return 0;
}

static void perform(struct action *action)
{
	struct inventory *inventory = action->inventory;
	bool force = action->request.force;

	FOR_EACH_TARGET(target, inventory) {
		struct error err;

		target->refused = check_target(inventory, target, force, &err) < 0;
		if (target->refused)
			target->failed = fail(&target->err, "%s", err.text);
	}
	stop_all(inventory, WIRE_STOP, STOP_ALL);
	FOR_EACH_TARGET(target, inventory)
		if (!target->failed && !inventory->dry_run)
			target->failed = delete_stopped(inventory, target, force, &target->err) < 0;
}

static void add_count(struct result *result, size_t count)
{
	result_say(result, "%sremoved, with %zu workspace%s", result->dry_run ? "would be " : "",
		   count, count == 1 ? "" : "s");
	cli_add_number(result->json, "removed_workspaces", (int64_t)count);
}

static void tell(const struct action *action, const struct target *target, struct result *result)
{
	(void)action;
	add_count(result, target->workspace_count);
}

/* A workspace whose record is damaged is in no list, but can be deleted by name. */
static int remove_unlisted(struct action *action, struct error *err)
{
	const struct inventory *inventory = action->inventory;
	const struct selection *selection = &action->selection;
	struct result result = { 0 };
	int count;

	if (!inventory->dry_run && workspace_clear_deleted(inventory->state_dir, err) < 0)
		return -1;
	if (inventory->dry_run || inventory->count > 0 || !selection->run || !action->request.force)
		return 0;
	count = workspace_remove(inventory->state_dir, selection->user, selection->run, err);
	if (count <= 0)
		return count;
	action_log("remove", selection->user, selection->run, "workspaces=%d force=yes", count);
	result.json = json_object_new_object();
	cli_add_text(result.json, "name", *selection->run ? selection->run : selection->user);
	cli_add_text(result.json, "user", selection->user);
	add_count(&result, (size_t)count);
	action_report(action, selection->label.text, &result);
	return 0;
}

static struct action remove_parse(struct cli *cli, int argc, char **argv)
{
	struct action action = {
		INVENTORY_CHANGE,	  .with_stopped = true, .nothing = "Nothing to remove.",
		.any_name = true,	  .perform = perform,	.tell = tell,
		.finish = remove_unlisted
	};

	selection_parse(&action.selection, cli, argc, argv,
			CLI_FLAGS({ "force", .given = &action.request.force },
				  { "dry-run", .given = &cli->dry_run }));
	if (!action.selection.name && !selection_is_many(&action.selection))
		cli_usage_error(cli, "name the sandbox to remove");
	return action;
}

const struct command command_remove = {
	.name = "remove",
	.summary = "Stop a sandbox and delete its workspaces",
	.arguments = "(NAME... | --group G | --all) [--force] [--dry-run]",
	.help = "  --force        even if it has changes that were never exported\n" DRY_RUN_HELP
		SELECTION_HELP,
	.reports = true,
	.parse = remove_parse,
};
