/* The frame of the commands that change sandboxes. */
#include "cli/action/action.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <string.h>

#include "cli/inventory/caller.h"
#include "cli/render/describe.h"
#include "launch/history/admit.h"
#include "lib/base/log.h"
#include "lib/spec/value.h"
#include "lib/state/log_value.h"

/* Of the action under way, whose history action_log() writes to. */
static const char *state_dir;

void result_add_budget(struct result *result, const struct report *report)
{
	const struct budget *budget = &report->budget;

	result_say(result, "max_memory %s, max_processes %s, max_cpu %s",
		   value_number_text(SET_MAX_MEMORY, budget->memory).text,
		   value_number_text(SET_MAX_PROCESSES, budget->processes).text,
		   value_number_text(SET_MAX_CPU, budget->cpu).text);
	json_object_object_add(result->json, "limits", describe_budget(budget));
}

void result_add_outcome(struct result *result, const struct outcome *outcome)
{
	result_say(result, "%s %" PRIu32 " login%s and %" PRIu32 " process%s",
		   result->dry_run ? "would end" : "ended", outcome->logins,
		   outcome->logins == 1 ? "" : "s", outcome->processes,
		   outcome->processes == 1 ? "" : "es");
	cli_add_number(result->json, "ended_logins", outcome->logins);
	cli_add_number(result->json, "ended_processes", outcome->processes);
}

static void record(const char *event, const char *user, const char *pairs)
{
	AUTO_CLOSE int store = geteuid() == 0 && state_dir ? history_open_store(state_dir) : -1;
	const struct passwd *account = store < 0 ? NULL : getpwnam(user);
	char all[EVENT_LINE_SIZE];

	text_format(all, sizeof(all), "by_uid=%u %s", caller_uid(), pairs);
	if (store >= 0 &&
	    history_record(store, user, account ? account->pw_uid : 0, event, all) < 0)
		log_stderr("warning: cannot record this in the history of %s: %s", user,
			   strerror(errno));
}

void action_log(const char *event, const char *user, const char *run, const char *format, ...)
{
	char pairs[1024];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(pairs, sizeof(pairs), format, args);
	va_end(args);
	if (!run[0])
		record(event, user, pairs);
	log_system(LOG_NOTICE, "event=%s user=%s%s%s by_uid=%u %s", event, log_value(user).text,
		   run[0] ? " run=" : "", run[0] ? log_value(run).text : "", caller_uid(), pairs);
}

void action_await(struct inventory *inventory)
{
	ask_collect(inventory);
	FOR_EACH_TARGET(target, inventory) {
		target->done = !target->failed;
		free(take_ptr(target->report));
		if (target->done)
			ask_for_report(target, false, QUERY_TIMEOUT);
	}
	ask_collect(inventory);
	/* The change was made, even if the sandbox ended before it sent its report. */
	FOR_EACH_TARGET(target, inventory)
		target->failed = !target->done;
}

void action_send(struct inventory *inventory, enum wire_type request, const void *data)
{
	FOR_EACH_TARGET(target, inventory) {
		if (target->state == TARGET_STOPPED)
			target->failed = fail(&target->err, "it has no running sandbox");
		else
			ask_send(target, request, data, QUERY_TIMEOUT);
	}
}

void action_request(struct inventory *inventory, enum wire_type request, const void *data)
{
	action_send(inventory, request, data);
	action_await(inventory);
}

void action_report(const struct action *action, const char *label, struct result *result)
{
	char name[4 * sizeof(struct target_label)], line[4 * sizeof(result->line)];

	if (!result->line[0]) {
		json_object_put(result->json);
		return;
	}
	if (!action->inventory->cli->json)
		printf("%s: %s\n", text_escape(name, sizeof(name), label),
		       text_escape(line, sizeof(line), result->line));
	if (result->dry_run)
		cli_add_bool(result->json, "dry_run", true);
	cli_add_bool(result->json, "ok", true);
	json_object_array_add(action->results, result->json);
}

static void report_failure(const struct target *target, json_object *results)
{
	json_object *json = describe_identity(target);

	log_stderr("%s: %s%s", target_label(target).text, target->err.text,
		   target->state == TARGET_DEAD	     ? "; its supervisor has died"
		   : target->err.errnum == ETIMEDOUT ? "; root's `sandlock stop` ends it by force"
						     : "");
	cli_add_bool(json, "ok", false);
	cli_add_text(json, "error", target->err.text);
	json_object_array_add(results, json);
}

/* The sandbox ended by itself between being chosen and being asked, which is no failure. */
static bool has_left(const struct target *target)
{
	return client_found_none(&target->err) &&
	       access(target->address.socket.sun_path, F_OK) < 0 && errno == ENOENT;
}

static size_t report_all(const struct action *action)
{
	const struct inventory *inventory = action->inventory;
	const struct selection *selection = &action->selection;
	/* A command that changes what is stored has failed, even if the sandbox has ended. */
	bool may_leave = !action->with_stopped && !selection->with_absent &&
			 (action->nothing || selection_is_many(selection));
	size_t failures = 0;

	FOR_EACH_TARGET(target, inventory) {
		struct result result = { .dry_run = inventory->dry_run };

		if (target->failed && may_leave && has_left(target))
			continue;
		if (target->failed) {
			report_failure(target, action->results);
			failures++;
			continue;
		}
		result.json = describe_identity(target);
		action->tell(action, target, &result);
		action_report(action, target_label(target).text, &result);
	}
	return failures;
}

static int choose(struct inventory *inventory, struct action *action, struct error *err)
{
	struct selection *selection = &action->selection;
	bool many = selection_is_many(selection) || (action->all_by_default && !selection->name);
	bool known;

	/* Of several names, one that is not running is reported, as it would be alone. */
	selection->with_absent |= selection->name_count > 1 && !action->nothing;
	selection->with_absent |= action->for_managers && !selection_is_many(selection);
	if ((action->all_by_default ? selection_find_visible(selection, inventory, err)
				    : selection_find(selection, inventory, err)) < 0)
		return -1;
	for (size_t i = 0; action->for_managers && geteuid() != 0 && i < inventory->count; i++)
		if (inventory->targets[i].address.uid == geteuid())
			return fail(err,
				    "only root and the account's managers can use `sandlock %s`",
				    inventory->cli->command->name);
	ask_status(inventory, false, QUERY_SHORT_TIMEOUT);
	known = inventory->count > 0 || selection->is_account || action->any_name;
	if (!action->with_stopped)
		inventory_drop_stopped(inventory);
	if (many || inventory->count > 0)
		return 0;
	/* From inside another sandbox a running one looks like none. */
	if (action->nothing && known && !tag_get(0, &(struct tag){ 0 }))
		return 0;
	return selection_fail_absent(selection, err);
}

int action_run(const struct cli *cli, struct action *action)
{
	AUTO_INVENTORY struct inventory inventory = { 0 };
	struct error err;
	int status;

	if (inventory_open(&inventory, cli, action->purpose, &err) < 0 ||
	    choose(&inventory, action, &err) < 0)
		return cli_fail(&err);
	action->results = json_object_new_array();
	if (!action->results) {
		log_stderr("out of memory");
		return EXIT_FAILURE;
	}
	action->inventory = &inventory;
	state_dir = inventory.state_dir;
	action->perform(action);
	status = report_all(action) ? EXIT_FAILURE : EXIT_SUCCESS;
	if (action->finish && action->finish(action, &err) < 0)
		status = cli_fail(&err);
	if (action->selection.incomplete.text[0])
		status = cli_fail(&action->selection.incomplete);
	if (cli->json)
		cli_print_json(json_object_get(action->results));
	else if (json_object_array_length(action->results) == 0 && status == EXIT_SUCCESS)
		puts(action->nothing ? action->nothing : "No sandbox is running.");
	json_object_put(take_ptr(action->results));
	action->inventory = NULL;
	state_dir = NULL;
	return status;
}
