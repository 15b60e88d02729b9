/* sandlock reload: applies the policy's budgets and deadlines to the sandboxes of logins. */
#include <string.h>

#include "cli/sandboxes/action.h"
#include "cli/sandboxes/past.h"
#include "cli/sandboxes/query.h"
#include "cli/sandboxes/reload_share.h"
#include "launch/mounts/refit.h"
#include "launch/shared_record.h"
#include "lib/base/caps.h"
#include "lib/protocol/managers.h"

/* What is left to say about one target. */
struct plan {
	bool confined;
	struct share_waits after_stop;
	bool waits[SET_COUNT]; /* for the next login */
};

struct reload {
	const struct inventory *inventory;
	struct plan *plans;
};

static bool is_switched_on(int64_t before, int64_t after)
{
	return before == SETTING_OFF && after != SETTING_OFF;
}

/* The walls, and the budget's traps, are part of a login's entry. */
static void find_waiting(struct plan *plan, const struct report *report, const struct terms *terms,
			 const struct wall_digests *digests)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		plan->waits[id] = digests->of[id] != report->digests.of[id];
	plan->waits[SET_MAX_PROCESSES] =
		terms->of[SET_MAX_PROCESSES] != SETTING_OFF && !report->counts_forks;
	plan->waits[SET_MAX_MEMORY] =
		is_switched_on(report->terms.of[SET_MAX_MEMORY], terms->of[SET_MAX_MEMORY]);
	plan->waits[SET_ON_EXEC] = terms->on_exec_count > 0 && report->terms.on_exec_count == 0;
}

static int send_request(const struct inventory *inventory, struct target *target,
			const struct terms *terms, struct timeline *timeline, struct error *err)
{
	struct reload_request request = { .terms = *terms };
	AUTO_FREE char *bytes = NULL;
	size_t size;

	if (inventory->dry_run) {
		target->report->budget =
			budget_lower(terms_budget(terms), target->report->narrowed);
		return 0;
	}
	if (timeline) {
		/* A supervisor that is not told of managers refuses them, whoever can reach it. */
		if (managers_open_socket(&target->address, inventory->state_dir, timeline, err) <
			    0 ||
		    timeline_pack(timeline, &bytes, &size, err) < 0)
			return -1;
		memcpy(request.timed_rules, bytes, size);
		request.timed_rules_size = (uint32_t)size;
	}
	query_send(target, WIRE_RELOAD, &request, QUERY_TIMEOUT);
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

static void send_terms(const struct inventory *inventory, struct target *target, struct plan *plan,
		       struct resized_pools *resized)
{
	struct wall_digests digests;
	struct terms terms;
	struct error cause;
	bool shared;
	AUTO_FREE struct timeline *timeline = NULL;
	int confined = inventory_terms(inventory, target, &terms, &digests, &target->err);

	if (confined >= 0)
		confined = inventory_timeline(inventory, target, &terms, &timeline, &target->err);
	target->failed = confined < 0;
	if (target->failed)
		return;
	/* If systemd fails, the supervisor still gets its part. */
	shared = reload_share(inventory, target, confined, resized, &plan->after_stop, &cause) == 0;
	plan->confined = confined;
	if (confined)
		find_waiting(plan, target->report, &terms, &digests);
	/* A login decides between refusal and best_effort on a host that cannot throttle. */
	if (is_switched_on(target->report->terms.of[SET_MAX_CPU], terms.of[SET_MAX_CPU]) &&
	    terms.of[SET_ENFORCE] && !caps_have(CAP_SYS_PTRACE)) {
		terms.of[SET_MAX_CPU] = SETTING_OFF;
		plan->waits[SET_MAX_CPU] = true;
	}
	target->failed = send_request(inventory, target, &terms, timeline, &target->err) < 0;
	if (!target->failed && !inventory->dry_run &&
	    refit(target, terms.of[SET_ENFORCE] ? terms.of[SET_MAX_MEMORY] : SETTING_OFF,
		  &target->err) < 0)
		target->failed = true;
	if (!target->failed && !shared)
		target->failed = fail(&target->err, "%s", cause.text);
}

/* The terms of a run are its caller's flags, not the policy's. */
static bool is_of_logins(const struct target *target, const void *context)
{
	(void)context;
	return !target_is_run(target) && target->state != TARGET_STOPPING;
}

static void perform(struct inventory *inventory, void *context)
{
	AUTO_RESIZED struct resized_pools resized = { 0 };
	struct reload *reload = context;

	past_apply_policy(inventory);
	inventory_keep(inventory, is_of_logins, NULL);
	query_again(inventory);
	query_collect_reports(inventory);
	*reload = (struct reload){ inventory, calloc(inventory->count + 1, sizeof(struct plan)) };
	for (size_t i = 0; i < inventory->count; i++) {
		struct target *target = &inventory->targets[i];

		if (!reload->plans)
			target->failed = fail(&target->err, "out of memory");
		else if (target->report)
			send_terms(inventory, target, &reload->plans[i], &resized);
	}
	if (!inventory->dry_run)
		action_await(inventory);
}

static void tell(const struct target *target, struct result *result, void *context)
{
	const struct reload *reload = context;
	const struct plan *plan = &reload->plans[target - reload->inventory->targets];
	json_object *waiting = json_object_new_array();
	const char *lead = "; from the next login: ";

	result_say(result, "%s%s%s", result->dry_run ? "would be " : "",
		   plan->confined ? "reloaded" : "no longer confined", target->report ? ": " : "");
	if (target->report)
		result_add_budget(result, target->report);
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		if (!plan->waits[id])
			continue;
		result_say(result, "%s%s", lead, setting_name(id));
		json_object_array_add(waiting, cli_json_text(setting_name(id)));
		lead = ", ";
	}
	reload_share_tell(&plan->after_stop, result);
	if (!plan->confined)
		result_say(result, "; its running processes stay behind their walls");
	json_object_object_add(result->json, "confined", json_object_new_boolean(plan->confined));
	json_object_object_add(result->json, "next_login", waiting);
}

static int reload_main(struct cli *cli, int argc, char **argv)
{
	static const struct action action = {
		INVENTORY_POLICY,
		.root_only = true,
		.all_by_default = true,
		.nothing = "The policy is valid, and there is no login to apply it to.",
		.perform = perform,
		.tell = tell,
	};
	static const struct option options[] = { DRY_RUN_OPTION, SELECTION_OPTIONS, { 0 } };
	struct selection selection = { 0 };
	struct reload reload = { 0 };
	int status;

	selection_option(&selection, cli, argc, argv, NULL, options);
	status = action_run(cli, &selection, &action, &reload);
	free(reload.plans);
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
