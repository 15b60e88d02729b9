/* Changing an account's extension or lasting restrictions. */
#include "cli/sandboxes/lasting.h"

#include "cli/sandboxes/query.h"
#include "lib/spec/units.h"

int64_t lasting_parse_duration(const struct cli *cli, const char *text)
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

/* The lock keeps a login from starting a supervisor, which would not see the change. */
static int change_file(const struct inventory *inventory, struct target *target,
		       const struct lasting_change *change, struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	const struct account *account = &target->account;
	AUTO_CLOSE int socket = -1;
	int changed;

	if (geteuid() != 0)
		return fail(err,
			    "it has no running sandbox, so this needs root; a manager can use "
			    "`sudo sandlock manage %s`",
			    inventory->cli->command->name);
	if (address_lock(&lock, &target->address, clock_now() + QUERY_TIMEOUT, err) < 0)
		return -1;
	socket = client_connect(&target->address, 0, err);
	if (socket >= 0 || !client_found_none(err))
		return fail(err, "it has just logged in; run the command again");
	if (overrides_read(&target->overrides, inventory->state_dir, account->uid, account->name,
			   err) < 0 ||
	    (changed = change->change(inventory, target, &target->overrides, change->request,
				      err)) < 0)
		return -1;
	target->done = changed;
	if (!changed)
		return 0;
	if (overrides_write(&target->overrides, inventory->state_dir, account->uid, account->name,
			    err) < 0)
		return -1;
	change->log(target, change->request);
	return 0;
}

static bool has_no_supervisor(const struct target *target)
{
	return target->state == TARGET_STOPPED || target->state == TARGET_DEAD;
}

void lasting_perform(struct inventory *inventory, const struct lasting_change *change)
{
	struct error unmade;
	bool has_folder =
		geteuid() != 0 || overrides_make_folder(inventory->state_dir, &unmade) == 0;

	action_request(inventory, change->type, change->request);
	for (struct target *target = inventory->targets; target != inventory_end(inventory);
	     target++) {
		if (target->failed && has_no_supervisor(target) && !target_is_run(target))
			target->failed = change_file(inventory, target, change, &target->err) < 0;
		else if (target->report)
			target->overrides = target->report->overrides;
		if (target->failed && !has_folder)
			error_format(&target->err, 0, "%s (%s)", target->err.text, unmade.text);
	}
}
