/* Finding sandboxes by their sockets and their workspaces. */
#include "cli/inventory/inventory.h"

#include <pwd.h>
#include <sys/resource.h>

#include "cli/common/stored_policy.h"
#include "lib/base/array.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/parser/load.h"
#include "lib/spec/units.h"

#define LATELY (14 * HISTORY_DAY)

struct search {
	struct inventory *inventory;
	const struct account *account;
	const char *run;
};

/* One connection is held to each supervisor. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
		log_debug("cannot raise the limit on open files: %s", strerror(errno));
}

static bool load_last_good(struct inventory *inventory)
{
	int64_t stored_at;

	inventory->policy = stored_policy_in_use(inventory->cli->conf, &stored_at);
	if (inventory->policy)
		log_stderr("warning: the policy is wrong, and " LAST_GOOD_NOTICE
			   "; run `sandlock check`",
			   units_time_text(stored_at).text);
	return inventory->policy;
}

static int load_for_folders(struct inventory *inventory, enum inventory_purpose purpose,
			    struct error *err)
{
	const char *conf = inventory->cli->conf, *problem;
	bool other = strcmp(conf, SANDLOCK_CONF) != 0;
	AUTO_PROBLEMS struct problems problems = { 0 };

	if (load_last_good(inventory))
		return 0;
	if (other && access(conf, F_OK) < 0)
		return fail_errno(err, "cannot read %s", conf);
	/* Guessing the folders of another inventory would turn `stop --all` on this one. */
	inventory->policy = policy_load(conf, other ? 0 : POLICY_OPTIONAL, &problems);
	if (inventory->policy)
		return 0;
	problem = problems.count ? problems.lines[0] : "out of memory";
	if (other && purpose == INVENTORY_CHANGE)
		return fail(err, "cannot tell which sandboxes are meant: %s", problem);
	log_stderr("warning: using the default folders, as the policy cannot be used: %s", problem);
	return 0;
}

int inventory_open(struct inventory *inventory, const struct cli *cli,
		   enum inventory_purpose purpose, struct error *err)
{
	AUTO_SOURCES struct sources sources = { 0 };
	AUTO_PROBLEMS struct problems problems = { 0 };
	int64_t began;

	*inventory = (struct inventory){ .cli = cli, .dry_run = cli->dry_run };
	inventory->policy = purpose == INVENTORY_POLICY
				    ? saved_load(cli->conf, &sources, &problems, &began)
				    : policy_load(cli->conf, POLICY_TRUSTED, &problems);
	for (size_t i = 0; i < problems.count; i++)
		(purpose == INVENTORY_POLICY ? log_stderr : log_debug)("%s", problems.lines[i]);
	inventory->policy_binds = inventory->policy;
	if (!inventory->policy && purpose == INVENTORY_POLICY) {
		(void)load_last_good(inventory);
		return fail(err, "the policy cannot be used, so nothing has changed");
	}
	if (purpose == INVENTORY_POLICY && !cli->dry_run)
		stored_policy_refresh(cli->conf);
	if (inventory->policy ? stacks_read(&inventory->stacks, err) < 0
			      : load_for_folders(inventory, purpose, err) < 0)
		return -1;
	inventory->runtime_dir = policy_runtime_dir(inventory->policy);
	inventory->state_dir = policy_state_dir(inventory->policy);
	raise_file_limit();
	return 0;
}

void inventory_keep(struct inventory *inventory,
		    bool (*wanted)(const struct target *, const void *context), const void *context)
{
	size_t kept = 0;

	FOR_EACH_TARGET(target, inventory) {
		if (wanted && wanted(target, context)) {
			inventory->targets[kept++] = *target;
			continue;
		}
		fd_close(&target->socket);
		account_free(&target->account);
		free(target->report);
	}
	inventory->count = kept;
}

static bool has_socket(const struct target *target, const void *context)
{
	(void)context;
	return target->state != TARGET_STOPPED || target->named;
}

void inventory_drop_stopped(struct inventory *inventory)
{
	inventory_keep(inventory, has_socket, NULL);
}

static bool is_of_logins(const struct target *target, const void *context)
{
	(void)context;
	return !target_is_run(target);
}

void inventory_drop_runs(struct inventory *inventory)
{
	inventory_keep(inventory, is_of_logins, NULL);
}

void inventory_close(struct inventory *inventory)
{
	inventory_keep(inventory, NULL, NULL);
	free(inventory->targets);
	free(inventory->stored.items);
	stacks_free(&inventory->stacks);
	policy_free(inventory->policy);
}

static int add_target(struct inventory *inventory, const struct address *address,
		      enum target_state state, struct error *err)
{
	if (!array_grow(&inventory->targets, inventory->count, sizeof(inventory->targets[0])))
		return fail_memory(err);
	inventory->targets[inventory->count++] =
		(struct target){ .address = *address, .socket = -1, .state = state };
	return 0;
}

int inventory_look_up(struct account *account, const char *name, uid_t uid, struct error *err)
{
	char number[16];

	if (account->name ||
	    (name ? account_by_name(account, name, err) : account_by_uid(account, uid, err)) == 0)
		return 0;
	log_debug("%s", err->text);
	text_format(number, sizeof(number), "%u", uid);
	*account = (struct account){ .name = strdup(name ? name : number), .uid = uid };
	return account->name ? 0 : fail_memory(err);
}

bool account_has_lost_uid(const struct account *account, uid_t uid)
{
	return (!account->home || account->uid != uid) && getpwuid(uid);
}

static int add_socket(const struct address *address, void *context, struct error *err)
{
	const struct search *search = context;
	struct inventory *inventory = search->inventory;

	if ((search->account && (address->uid != search->account->uid ||
				 account_has_lost_uid(search->account, address->uid))) ||
	    (search->run && strcmp(address->name, search->run) != 0))
		return 0;
	if (add_target(inventory, address, TARGET_UNRESPONSIVE, err) < 0)
		return -1;
	if (inventory->on_socket)
		inventory->on_socket(&inventory->targets[inventory->count - 1], inventory->context);
	return 0;
}

static struct target *owner_of(struct inventory *inventory, const struct workspace *ws)
{
	FOR_EACH_TARGET(target, inventory)
		if (strcmp(target->account.name, ws->account) == 0 &&
		    strcmp(target->address.name, ws->run) == 0)
			return target;
	return NULL;
}

/* The list is sorted, so the workspaces of one sandbox lie side by side. */
static int add_workspace(struct inventory *inventory, const struct workspace *ws, struct error *err)
{
	struct target *target = owner_of(inventory, ws);
	const char *run = ws->run[0] ? ws->run : NULL;
	struct address address;

	if (!target) {
		if (address_make(&address, inventory->runtime_dir, ws->uid, run, err) < 0 ||
		    add_target(inventory, &address, TARGET_STOPPED, err) < 0)
			return -1;
		target = &inventory->targets[inventory->count - 1];
		if (inventory_look_up(&target->account, ws->account, target->address.uid, err) < 0)
			return -1;
	}
	if (target->workspace_count++ == 0)
		target->workspaces = ws;
	return 0;
}

int target_compare_names(const void *one, const void *other)
{
	const struct target *a = one, *b = other;
	int order = strverscmp(a->account.name, b->account.name);

	return order ? order : strverscmp(a->address.name, b->address.name);
}

void inventory_sort(struct inventory *inventory)
{
	if (inventory->count > 1)
		qsort(inventory->targets, inventory->count, sizeof(inventory->targets[0]),
		      target_compare_names);
}

int inventory_find(struct inventory *inventory, const struct account *account, const char *run,
		   struct error *err)
{
	struct search search = { inventory, account, run };

	inventory_keep(inventory, NULL, NULL);
	free(take_ptr(inventory->stored.items));
	if (inventory_scan(inventory, "", add_socket, &search, err) < 0)
		return -1;
	FOR_EACH_TARGET(target, inventory)
		if (inventory_look_up(&target->account, account ? account->name : NULL,
				      target->address.uid, err) < 0)
			return -1;
	/* Trouble with the state folder must not keep anyone from seeing or stopping what runs. */
	if (workspace_list(inventory->state_dir, account ? account->name : NULL, &inventory->stored,
			   err) < 0)
		(err->errnum == EACCES ? log_debug : log_stderr)("warning: %s", err->text);
	for (size_t i = 0; i < inventory->stored.count; i++)
		if ((!run || strcmp(inventory->stored.items[i].run, run) == 0) &&
		    add_workspace(inventory, &inventory->stored.items[i], err) < 0)
			return -1;
	inventory_sort(inventory);
	return 0;
}

int inventory_add_account(struct inventory *inventory, uid_t uid, struct error *err)
{
	struct target *target = inventory->targets;
	struct address address;

	while (target != inventory_end(inventory) &&
	       (target->address.uid != uid || target_is_run(target) || target_has_lost_uid(target)))
		target++;
	if (target == inventory_end(inventory)) {
		if (address_make(&address, inventory->runtime_dir, uid, NULL, err) < 0 ||
		    add_target(inventory, &address, TARGET_STOPPED, err) < 0)
			return -1;
		target = &inventory->targets[inventory->count - 1];
	}
	target->named = true;
	return inventory_look_up(&target->account, NULL, target->address.uid, err);
}

const char *target_state_name(enum target_state state)
{
	static const char *const names[] = { "running",	     "paused", "stopping",
					     "unresponsive", "dead",   "stopped" };

	return names[state];
}

struct target_label target_label(const struct target *target)
{
	bool own_run = target_is_run(target) && target->address.uid == geteuid();
	struct target_label label;

	text_format(label.text, sizeof(label.text), "%s%s%s", own_run ? "" : target->account.name,
		    target_is_run(target) && !own_run ? "/" : "", target->address.name);
	return label;
}

void inventory_lost_jobs(const struct inventory *inventory, const struct target *target,
			 struct lost_jobs *lost)
{
	AUTO_CLOSE int store =
		target_is_run(target) ? -1 : history_open_store(inventory->state_dir);
	int64_t keep = inventory->policy_binds ? policy_history(inventory->policy) : LATELY;
	struct history_reader reader;

	*lost = (struct lost_jobs){ 0 };
	if (store < 0)
		return;
	history_reader_start(&reader, store, target->account.name, HISTORY_EVENTS, 0);
	lost_jobs_find(lost, &reader, target->address.uid, time(NULL) - MIN(keep, LATELY), false);
}
