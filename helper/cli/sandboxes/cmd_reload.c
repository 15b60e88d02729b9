/* sandlock reload: applies the policy's budgets and deadlines to the sandboxes of logins. */
#include <fcntl.h>
#include <string.h>

#include "cli/action/action.h"
#include "launch/cgroup/sharing.h"
#include "launch/history/access.h"
#include "launch/history/admit.h"
#include "launch/mounts/mounts.h"
#include "launch/shared_record.h"
#include "lib/base/array.h"
#include "lib/base/caps.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/policy/rules.h"
#include "lib/state/history/host_record.h"
#include "lib/state/managers.h"

#define SYSTEMD_TIME (5 * SECOND)

/* What is left to say about one target. */
struct reload_plan {
	bool confined;
	/* By setting, what it cannot have before then. */
	bool next_login[SET_COUNT], after_stop[SET_COUNT];
};

static bool is_switched_on(int64_t before, int64_t after)
{
	return before == SETTING_OFF && after != SETTING_OFF;
}

/* The walls, and the budget's traps, are part of a login's entry. */
static void find_waiting(struct reload_plan *plan, const struct report *report,
			 const struct terms *terms, const struct wall_digests *digests)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		plan->next_login[id] = digests->of[id] != report->digests.of[id];
	plan->next_login[SET_MAX_PROCESSES] =
		terms->of[SET_MAX_PROCESSES] != SETTING_OFF && !report->counts_forks;
	plan->next_login[SET_MAX_MEMORY] =
		is_switched_on(report->terms.of[SET_MAX_MEMORY], terms->of[SET_MAX_MEMORY]);
	plan->next_login[SET_ON_EXEC] =
		terms->on_exec_count > 0 && report->terms.on_exec_count == 0;
}

static int send_request(const struct inventory *inventory, struct target *target,
			const struct terms *terms, struct timeline *timeline, struct error *err)
{
	struct reload_request request = { .terms = *terms };

	if (timeline_pack(timeline, request.timed_rules, &request.timed_rules_size, err) < 0)
		return -1;
	if (inventory->dry_run) {
		target->report->budget =
			budget_lower(terms_budget(terms), target->report->narrowed);
		return 0;
	}
	/* A supervisor that is not told of managers refuses them, whoever can reach it. */
	if (timeline &&
	    managers_open_socket(&target->address, inventory->state_dir, timeline, err) < 0)
		return -1;
	ask_send(target, WIRE_RELOAD, &request, QUERY_TIMEOUT);
	return target->failed ? -1 : 0;
}

/* The limits of the sandbox's IPC namespace, and the size of its /dev/shm. */
static int refit(const struct target *target, int64_t cap, struct error *err)
{
	int64_t deadline = clock_now() + QUERY_TIMEOUT;
	AUTO_CLOSE int socket = client_connect(&target->address, deadline, err);
	struct shared_identity identity;
	struct welcome answer;
	int *fds = answer.shared.fds;
	bool failed;

	/* If the supervisor has gone or refuses, the next login does this. */
	if (socket < 0 || client_call(socket, WIRE_SHARED, NULL, &answer, deadline, err) < 0)
		return err->errnum == ETIMEDOUT ? -1 : 0;
	failed = shared_record_check(&target->address, &answer.shared, &identity, err) < 0 ||
		 (fds[SHARED_IPC_NS] >= 0 && ipc_refit(fds[SHARED_IPC_NS], cap, err) < 0) ||
		 (fds[SHARED_SHM] >= 0 && tmp_refit_shm(fds[SHARED_SHM], cap, err) < 0);
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		fd_close(&fds[i]);
	return failed ? -1 : 0;
}

/* A pool that the policy no longer has loses its caps. */
static int resize_pool(const struct policy *policy, const struct cgroup_id *id,
		       struct string_set *resized, int64_t deadline, struct error *err)
{
	const struct profile *written = catalog_find(&policy->pools, "pool", id->pool, err);
	struct pool pool;

	if (string_set_has(resized, id->pool))
		return 0;
	pool_init(&pool);
	if (written)
		pool_caps(written, pool.of);
	/* A failure is reported once, and not waited for again with each member. */
	if (string_set_add(resized, id->pool, err) < 0)
		return -1;
	return share_set_pool(id, pool.of, deadline, err);
}

/* The part that no supervisor does: weights, caps on I/O and the sizes of pools. */
static int apply_to_cgroup(const struct inventory *inventory, const struct target *target,
			   const struct spec *spec, struct string_set *resized, bool *waits,
			   struct error *err)
{
	int64_t deadline = clock_now() + SYSTEMD_TIME;
	struct cgroup_id id;
	bool found = pools_locate(target, &id);
	int result = 0;

	for (enum setting_id each = 0; each < SET_COUNT; each++)
		waits[each] = share_is_asked(spec, each) && !found && !share_lack(each);
	if (!found)
		return 0;
	waits[SET_POOL] = share_is_asked(spec, SET_POOL) && strcmp(id.pool, spec->pool.name) != 0;
	if (inventory->dry_run)
		return 0;
	/* One that fails holds back no other. */
	if (id.pool[0] && resize_pool(inventory->policy, &id, resized, deadline, err) < 0)
		result = -1;
	if (share_set_weight(&id, spec, deadline, err) < 0)
		result = -1;
	if (!share_lack(SET_MAX_IO_READ) && share_set_io(&id, spec, err) < 0)
		result = -1;
	return result;
}

static void send_terms(const struct inventory *inventory, struct target *target,
		       struct reload_plan *plan, struct string_set *resized)
{
	struct wall_digests digests;
	struct terms terms;
	struct error cause;
	bool shared;
	AUTO_FREE struct timeline *timeline = NULL;
	AUTO_BORROWED struct spec spec;
	int confined;

	spec_borrow(&spec, &target->account);
	confined = inventory_resolve(inventory, &spec, &terms, &digests, &target->err);
	if (confined >= 0)
		confined = inventory_timeline(inventory, target, &terms, &timeline, &target->err);
	target->failed = confined < 0;
	if (target->failed)
		return;
	/* An account that is no longer confined gets the built-in defaults. */
	if (!confined) {
		spec_free_borrowed(&spec);
		spec_borrow(&spec, &target->account);
	}
	/* If systemd fails, the supervisor still gets its part. */
	shared = (confined || policy_apply_profile(inventory->policy, NULL, &spec, &cause) == 0) &&
		 apply_to_cgroup(inventory, target, &spec, resized, plan->after_stop, &cause) == 0;
	plan->confined = confined;
	if (confined)
		find_waiting(plan, target->report, &terms, &digests);
	/* A login decides between refusal and best_effort on a host that cannot throttle. */
	if (is_switched_on(target->report->terms.of[SET_MAX_CPU], terms.of[SET_MAX_CPU]) &&
	    terms.of[SET_ENFORCE] && !caps_have(CAP_SYS_PTRACE)) {
		terms.of[SET_MAX_CPU] = SETTING_OFF;
		plan->next_login[SET_MAX_CPU] = true;
	}
	target->failed = send_request(inventory, target, &terms, timeline, &target->err) < 0;
	if (!target->failed && !inventory->dry_run &&
	    refit(target, terms.of[SET_ENFORCE] ? terms.of[SET_MAX_MEMORY] : SETTING_OFF,
		  &target->err) < 0)
		target->failed = true;
	if (!target->failed && !shared)
		target->failed = fail(&target->err, "%s", cause.text);
}

static void regrant(const struct inventory *inventory, int store, const char *name)
{
	AUTO_CLOSE int folder = -1;
	AUTO_SPEC struct spec spec;
	struct error ignored;
	const struct spec *readers = NULL;
	struct spec bare;
	bool known, made;

	spec_init(&spec, SPEC_LOGIN);
	spec_init(&bare, SPEC_LOGIN);
	known = account_by_name(&spec.account, name, &ignored) == 0;
	bare.account.uid = spec.account.uid;
	folder = history_open_account(store, name, known ? spec.account.uid : 0, &made);
	if (known)
		readers = policy_resolve(inventory->policy, &spec, &ignored) == VERDICT_CONFINED
				  ? &spec
				  : &bare;
	if (folder < 0 || history_grant(folder, readers, &inventory->policy->nss->managers) < 0)
		log_stderr("warning: cannot set who reads the history of %s: %s", name,
			   strerror(errno));
}

/* Applies the policy's `history` and `managers` to every stored account. */
static void apply_to_history(const struct inventory *inventory)
{
	AUTO_CLOSE int store = history_open_store(inventory->state_dir);
	AUTO_CLOSE int fd = -1;
	AUTO_CLOSEDIR DIR *accounts = NULL;
	const struct dirent *entry;
	struct host_record host_record;

	if (store < 0)
		return;
	fd = host_record_open(store, O_CREAT);
	if (host_record_begin_pass(fd, policy_history(inventory->policy), &host_record) < 0)
		log_stderr("warning: cannot write the history's ledger: %s", strerror(errno));
	accounts = path_list(store);
	while (accounts && (entry = path_next(accounts)))
		if (history_valid_name(entry->d_name))
			regrant(inventory, store, entry->d_name);
	(void)child_wait(history_start_expiry(store, &host_record));
}

/* The terms of a run are its caller's flags, not the policy's. */
static bool is_of_logins(const struct target *target, const void *context)
{
	(void)context;
	return !target_is_run(target) && target->state != TARGET_STOPPING;
}

static void perform(struct action *action)
{
	struct inventory *inventory = action->inventory;
	AUTO_STRING_SET struct string_set resized = { 0 };
	struct reload_plan *plans;

	if (!inventory->dry_run)
		apply_to_history(inventory);
	inventory_keep(inventory, is_of_logins, NULL);
	ask_again(inventory);
	ask_collect_reports(inventory);
	plans = action->request.plans = calloc(inventory->count + 1, sizeof(*plans));
	FOR_EACH_TARGET(target, inventory) {
		if (!plans)
			target->failed = fail(&target->err, "out of memory");
		else if (target->report)
			send_terms(inventory, target, &plans[target - inventory->targets],
				   &resized);
	}
	if (!inventory->dry_run)
		action_await(inventory);
}

/* Names the settings after `lead`, and returns them for the JSON. */
static json_object *tell_settings(struct result *result, const char *lead, const bool *listed)
{
	json_object *names = json_object_new_array();

	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		if (!listed[id])
			continue;
		result_say(result, "%s%s", lead, setting_name(id));
		json_object_array_add(names, cli_json_text(setting_name(id)));
		lead = ", ";
	}
	return names;
}

static void tell(const struct action *action, const struct target *target, struct result *result)
{
	const struct reload_plan *plan =
		&action->request.plans[target - action->inventory->targets];
	json_object *waiting;

	result_say(result, "%s%s%s", result->dry_run ? "would be " : "",
		   plan->confined ? "reloaded" : "no longer confined", target->report ? ": " : "");
	if (target->report)
		result_add_budget(result, target->report);
	waiting = tell_settings(result, "; from the next login: ", plan->next_login);
	json_object_object_add(
		result->json, "after_stop",
		tell_settings(result, "; once it has been stopped: ", plan->after_stop));
	if (!plan->confined)
		result_say(result, "; its running processes stay behind their walls");
	cli_add_bool(result->json, "confined", plan->confined);
	json_object_object_add(result->json, "next_login", waiting);
}

static int reload_main(struct cli *cli, int argc, char **argv)
{
	struct action action = {
		INVENTORY_POLICY,
		.all_by_default = true,
		.nothing = "The policy is valid, and there is no login to apply it to.",
		.perform = perform,
		.tell = tell,
	};
	int status;

	selection_parse(&action.selection, cli, argc, argv,
			CLI_FLAGS({ "dry-run", .given = &cli->dry_run }));
	if (geteuid() != 0) {
		log_stderr("only root can use `sandlock reload`");
		return EXIT_FAILURE;
	}
	status = action_run(cli, &action);
	free(action.request.plans);
	return status;
}

const struct command command_reload = {
	.name = "reload",
	.summary = "Apply the policy's budgets and deadlines to running sandboxes",
	.arguments = SELECTION_USAGE " [--dry-run]",
	.help = DRY_RUN_HELP SELECTION_HELP,
	.reports = true,
	.main = reload_main,
};
