/* Changing an account's overrides. */
#include "cli/action/action.h"
#include "cli/inventory/caller.h"
#include "lib/spec/units.h"

int64_t override_parse_duration(const struct cli *cli, const char *text)
{
	struct error err;
	int64_t seconds;

	/* A bare number is more likely meant as minutes than as seconds. */
	if (!text[strspn(text, "0123456789")])
		cli_usage_error(cli, "give the duration a unit, such as 30m");
	if (units_duration(text, &seconds, &err) < 0)
		cli_usage_error(cli, "%s", err.text);
	if (seconds < 1 || seconds > OVERRIDE_MAX_SECONDS)
		cli_usage_error(cli, "the duration must be between 1s and %s",
				text_duration(OVERRIDE_MAX_SECONDS).text);
	return seconds;
}

static bool has_no_supervisor(const struct target *target)
{
	return target->state == TARGET_STOPPED || target->state == TARGET_DEAD;
}

static int change_file(const struct action *action, struct target *target,
		       const struct override_change *change, struct error *err)
{
	const struct account *account = &target->account;
	const char *state_dir = action->inventory->state_dir;
	int changed;

	if (overrides_read(&target->overrides, state_dir, account->uid, account->name, err) < 0 ||
	    (changed = change->change(action, target, err)) < 0)
		return -1;
	target->done = changed;
	if (!changed)
		return 0;
	if (overrides_write(&target->overrides, state_dir, account->uid, account->name, err) < 0)
		return -1;
	change->log(action, target);
	return 0;
}

static bool may_have_supervisor(struct target *target)
{
	AUTO_CLOSE int socket = client_connect(&target->address, 0, &target->err);

	return socket >= 0 || !client_found_none(&target->err);
}

/*
 * The lock keeps a login from starting a supervisor, which would not see the change. One that has
 * started meanwhile is asked, so logging in and out quickly dodges nothing.
 */
static int change_absent(const struct action *action, struct target *target,
			 const struct override_change *change)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	struct error *err = &target->err;

	if (geteuid() != 0)
		return fail(
			err, "it has no running sandbox, so %s",
			deputy_explain_absence(action->inventory->cli->command->name, err)->text);
	if (address_lock(&lock, &target->address, clock_now() + QUERY_TIMEOUT, err) < 0)
		return -1;
	if (may_have_supervisor(target)) {
		target->state = TARGET_UNRESPONSIVE;
		action_request(&(struct inventory){ .targets = target, .count = 1 }, change->type,
			       &action->request);
		if (!target->failed || !has_no_supervisor(target) || may_have_supervisor(target))
			return target->failed ? -1 : 0;
	}
	return change_file(action, target, change, err);
}

void override_perform(struct action *action, const struct override_change *change)
{
	struct inventory *inventory = action->inventory;
	struct error unmade;
	bool has_folder =
		geteuid() != 0 || overrides_make_folder(inventory->state_dir, &unmade) == 0;

	action_request(inventory, change->type, &action->request);
	FOR_EACH_TARGET(target, inventory) {
		/* A login holds the lock until its new supervisor is ready. */
		if (target->failed && !target_is_run(target) &&
		    (has_no_supervisor(target) || (target->err.errnum == EBUSY && geteuid() == 0)))
			target->failed = change_absent(action, target, change) < 0;
		if (target->report)
			target->overrides = target->report->overrides;
		if (target->failed && !has_folder)
			error_format(&target->err, 0, "%s (%s)", target->err.text, unmade.text);
		if (action->selection.name && !target->failed && !target->done)
			target->failed = fail(&target->err, "it has no running sandbox");
	}
}
