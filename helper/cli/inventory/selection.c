/* Which sandboxes NAME, --group and --all mean. */
#include "cli/inventory/selection.h"

#include <pwd.h>

#include "cli/common/members.h"
#include "cli/inventory/caller.h"
#include "lib/base/array.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/state/overrides.h"

void selection_parse_options(struct selection *selection, struct cli *cli, int argc, char **argv,
			     const struct cli_flag *flags)
{
	cli_parse(cli, argc, argv,
		  CLI_FLAGS({ "group", .value = &selection->group, .count = &selection->choices },
			    { "all", .given = &selection->all, .count = &selection->choices },
			    { .more = flags }));
}

void selection_take_names(struct selection *selection, const struct cli *cli, int argc, char **argv)
{
	if (selection->choices + (optind < argc) > 1)
		cli_usage_error(cli, "give one of NAME, --group and --all");
	selection->name = optind < argc ? argv[optind] : NULL;
	/* An unset shell variable must not turn into somebody's sandbox. */
	for (int i = optind; i < argc; i++)
		if (!argv[i][0])
			cli_usage_error(cli, "NAME is empty");
	selection->names = argv + optind;
	selection->name_count = (size_t)(argc - optind);
}

void selection_parse(struct selection *selection, struct cli *cli, int argc, char **argv,
		     const struct cli_flag *flags)
{
	selection_parse_options(selection, cli, argc, argv, flags);
	selection_take_names(selection, cli, argc, argv);
}

bool selection_is_of_others(const struct selection *selection)
{
	const struct passwd *own = getpwuid(geteuid());

	for (size_t i = 0; own && i < selection->name_count; i++)
		if (strcmp(selection->names[i], own->pw_name) == 0)
			return false;
	return selection->name || selection_is_many(selection);
}

/* A deleted account goes by what `list` calls it. err->errnum is ENOENT if nothing does. */
static int find_account(struct inventory *inventory, const char *name, struct account *account,
			struct error *err)
{
	struct error later;

	if (account_by_name(account, name, err) == 0)
		return 0;
	if (err->errnum != ENOENT || geteuid() != 0 ||
	    inventory_find(inventory, NULL, NULL, &later) < 0)
		return -1;
	FOR_EACH_TARGET(target, inventory)
		if (strcmp(target->account.name, name) == 0)
			return inventory_look_up(account, name, target->address.uid, err);
	return -1;
}

static bool is_root(void)
{
	return geteuid() == 0 && !caller_is_delegated();
}

static bool manages(const struct inventory *inventory, const struct account *account)
{
	return inventory->policy_binds && caller_manages(inventory->policy, account);
}

/* Under `sandlock manage` this is the only check. Otherwise the supervisor checks again. */
static int check_rights(const struct inventory *inventory, const struct account *account,
			const char *run, struct error *err)
{
	struct address address;
	bool reachable;

	if (is_root() || (account->uid == geteuid() && !caller_is_delegated()))
		return 0;
	if (address_make(&address, inventory->runtime_dir, account->uid, NULL, err) < 0)
		return -1;
	reachable = access(address.socket.sun_path, W_OK) == 0;
	if (run[0] || !(manages(inventory, account) ||
			(reachable && !inventory->policy_binds && geteuid() != 0)))
		return fail(err, "only root and its managers can see or change the sandbox of "
				 "another account");
	if (tag_is_sealed(0))
		return fail(err, DEPUTY_NOT_IN_EXAM);
	if (!reachable && access(address.socket.sun_path, F_OK) == 0)
		return fail(err,
			    "the sandbox of %s began before you became its manager; have root run "
			    "`sandlock reload`",
			    account->name);
	return 0;
}

bool target_is_restricted(const struct target *target)
{
	const struct report *report = target->report;

	return (report && !budget_equal(report->budget, terms_budget(&report->terms))) ||
	       !budget_equal(overrides_budget(target_overrides(target), clock_unix()),
			     BUDGET_UNLIMITED);
}

static int add_if_restricted(struct inventory *inventory, uid_t uid, struct error *err)
{
	const struct passwd *entry = getpwuid(uid);
	struct target found = { 0 };

	if (entry &&
	    overrides_read(&found.overrides, inventory->state_dir, uid, entry->pw_name, err) < 0) {
		log_stderr("warning: %s", err->text);
		return 0;
	}
	if (!found.overrides.paused && !target_is_restricted(&found))
		return 0;
	if (inventory_add_account(inventory, uid, err) < 0)
		return -1;
	FOR_EACH_TARGET(target, inventory)
		if (target->named && target->address.uid == uid)
			target->overrides = found.overrides;
	return 0;
}

/* inventory_find(), and what `with_restricted` adds to it. */
static int find_targets(const struct selection *selection, struct inventory *inventory,
			const struct account *account, const char *run, struct error *err)
{
	AUTO_UIDS struct uids uids = { 0 };

	if (inventory_find(inventory, account, run, err) < 0)
		return -1;
	if (!selection->with_restricted || geteuid() != 0 || (run && run[0]))
		return 0;
	if (account)
		return account_has_lost_uid(account, account->uid)
			       ? 0
			       : add_if_restricted(inventory, account->uid, err);
	if (overrides_list(inventory->state_dir, &uids, err) < 0)
		log_stderr("warning: %s", err->text);
	for (size_t i = 0; i < uids.count; i++)
		if (add_if_restricted(inventory, uids.items[i], err) < 0)
			return -1;
	inventory_sort(inventory);
	return 0;
}

static int find_one(struct selection *selection, struct inventory *inventory,
		    const struct account *account, const char *run, struct error *err)
{
	text_format(selection->user, sizeof(selection->user), "%s", account->name);
	selection->run = run;
	selection->is_account = !run[0];
	if (check_rights(inventory, account, run, err) < 0 ||
	    find_targets(selection, inventory, account, run, err) < 0)
		return -1;
	selection->uid = account->uid;
	selection->lost_uid = account_has_lost_uid(account, account->uid);
	return selection->with_absent && !run[0] && !selection->lost_uid
		       ? inventory_add_account(inventory, account->uid, err)
		       : 0;
}

static bool has_id(const struct target *target, const void *id)
{
	return target->report && target->report->sandbox == *(const uint32_t *)id;
}

static int find_own(struct selection *selection, struct inventory *inventory,
		    const struct account *caller, struct error *err)
{
	struct address logins;
	struct tag tag;
	bool inside = tag_get(0, &tag);

	if (!inside && geteuid() == 0)
		cli_usage_error(inventory->cli, "name a sandbox, or give --group or --all");
	if (address_make(&logins, inventory->runtime_dir, caller->uid, NULL, err) < 0)
		return -1;
	text_format(selection->label.text, sizeof(selection->label.text), "%s", caller->name);
	if (!inside || tag.sandbox == address_login_sandbox(&logins))
		return find_one(selection, inventory, caller, "", err);
	/* The number of a run is random, so only its supervisor can tell. */
	if (inventory_find(inventory, caller, NULL, err) < 0)
		return -1;
	ask_status(inventory, false, QUERY_TIMEOUT);
	inventory_keep(inventory, has_id, &tag.sandbox);
	if (inventory->count == 0)
		return fail(err, "cannot find the supervisor of this sandbox; if its policy moves "
				 "runtime_dir, name that policy with --conf");
	return 0;
}

static int find_named(struct selection *selection, struct inventory *inventory,
		      const struct account *caller, struct error *err)
{
	const char *name = selection->name, *slash = strchr(name, '/');
	AUTO_FREE char *first = strndup(name, strcspn(name, "/"));
	AUTO_ACCOUNT struct account account = { 0 };

	text_format(selection->label.text, sizeof(selection->label.text), "%s", name);
	if (!first)
		return fail_memory(err);
	if (slash && (!slash[1] || strchr(slash + 1, '/')))
		return fail(err, "\"%s\" is neither ACCOUNT, RUN nor ACCOUNT/RUN", name);
	if (find_account(inventory, first, &account, err) < 0)
		return slash || err->errnum != ENOENT
			       ? -1
			       : find_one(selection, inventory, caller, name, err);
	/* A user's own run may be named like another account, and is looked for first. */
	if (!slash && geteuid() != 0 && account.uid != geteuid()) {
		if (find_one(selection, inventory, caller, name, err) < 0)
			return -1;
		if (inventory->count > 0)
			return 0;
	}
	return find_one(selection, inventory, &account, slash ? slash + 1 : "", err);
}

static bool is_member(const struct target *target, const void *gid)
{
	return target->account.home && account_has_gid(&target->account, *(const gid_t *)gid);
}

/* Without the policy, a supervisor's socket is open only to those whom it takes for managers. */
static bool is_managed(const struct target *target, const void *context)
{
	const struct inventory *inventory = context;

	if (target_is_run(target) || target->address.uid == caller_uid())
		return false;
	return inventory->policy_binds ? manages(inventory, &target->account) : geteuid() != 0;
}

static int add_members(struct selection *selection, struct inventory *inventory, struct error *err)
{
	AUTO_STRING_SET struct string_set names = { 0 };
	int found = members_add(&names, selection->group, err);
	const struct passwd *entry;

	if (found < 0)
		return -1;
	if (found == MEMBERS_HIDDEN)
		selection->incomplete = *err;
	for (size_t i = 0; i < names.count; i++)
		if ((entry = getpwnam(names.items[i])) &&
		    inventory_add_account(inventory, entry->pw_uid, err) < 0)
			return -1;
	inventory_sort(inventory);
	return 0;
}

static int find_many(struct selection *selection, struct inventory *inventory, struct error *err)
{
	gid_t gid = 0;

	if ((selection->group && group_by_name(&gid, selection->group, err) < 0) ||
	    find_targets(selection, inventory, NULL, NULL, err) < 0)
		return -1;
	if (selection->group)
		inventory_keep(inventory, is_member, &gid);
	if (selection->group && selection->with_absent &&
	    add_members(selection, inventory, err) < 0)
		return -1;
	if (is_root())
		return 0;
	inventory_keep(inventory, is_managed, inventory);
	if (inventory->count == 0 &&
	    !(inventory->policy_binds && caller_is_a_manager(inventory->policy)))
		return fail(err, "only root and managers can use --group and --all");
	return tag_is_sealed(0) ? fail(err, DEPUTY_NOT_IN_EXAM) : 0;
}

/* The list ends with one whose `run` is NULL. */
static bool is_named(const struct target *target, const void *list)
{
	bool lost_uid = target_has_lost_uid(target);

	for (const struct selection *named = list; named->run; named++)
		if (strcmp(target->address.name, named->run) == 0 &&
		    (lost_uid || named->lost_uid ? strcmp(target->account.name, named->user) == 0
						 : target->address.uid == named->uid))
			return true;
	return false;
}

/* A name that means nothing is likely a slip, so then none of the others is acted on. */
static int find_several(const struct selection *selection, struct inventory *inventory,
			const struct account *caller, struct error *err)
{
	AUTO_FREE struct selection *list = calloc(selection->name_count + 1, sizeof(*list));

	if (!list)
		return fail_memory(err);
	for (size_t i = 0; i < selection->name_count; i++) {
		struct selection *one = &list[i];

		one->name = selection->names[i];
		if (find_named(one, inventory, caller, err) < 0)
			return -1;
		if (inventory->count == 0 && !one->is_account)
			return selection_fail_absent(one, err);
	}
	if (find_targets(selection, inventory, NULL, NULL, err) < 0)
		return -1;
	inventory_keep(inventory, is_named, list);
	for (const struct selection *named = list; selection->with_absent && named->run; named++)
		if (!named->run[0] && !named->lost_uid &&
		    inventory_add_account(inventory, named->uid, err) < 0)
			return -1;
	return 0;
}

int selection_find(struct selection *selection, struct inventory *inventory, struct error *err)
{
	AUTO_ACCOUNT struct account caller = { 0 };

	if (selection->all || selection->group)
		return find_many(selection, inventory, err);
	if (inventory_look_up(&caller, NULL, geteuid(), err) < 0)
		return -1;
	if (selection->name_count > 1)
		return find_several(selection, inventory, &caller, err);
	return selection->name ? find_named(selection, inventory, &caller, err)
			       : find_own(selection, inventory, &caller, err);
}

int selection_find_visible(struct selection *selection, struct inventory *inventory,
			   struct error *err)
{
	if (selection->name || selection_is_many(selection))
		return selection_find(selection, inventory, err);
	return find_targets(selection, inventory, NULL, NULL, err);
}

int selection_fail_absent(const struct selection *selection, struct error *err)
{
	const char *name = selection->label.text;

	if (selection->name && tag_get(0, &(struct tag){ 0 }))
		return fail(err, "no sandbox named %s can be reached from inside this one", name);
	if (selection->is_account)
		return fail(err, "%s has no running sandbox", name);
	return fail(err, "no account and no running sandbox is named %s; see `sandlock list`",
		    name);
}
