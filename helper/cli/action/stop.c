/* Ending sandboxes by asking their supervisors. */
#include "cli/action/action.h"

#include "lib/base/text.h"

/* Root waits no longer than this for another user's run, whose stop_grace is their choice. */
#define LONGEST_FOREIGN_GRACE (60 * SECOND)

static int64_t stop_timeout(const struct target *target)
{
	int64_t grace = MAX(target->report->terms.of[SET_STOP_GRACE], 0);

	if (target_is_run(target) && target->address.uid != geteuid())
		grace = MIN(grace, LONGEST_FOREIGN_GRACE);
	return MIN(clock_add(2 * QUERY_TIMEOUT, grace), NEVER / 2);
}

/* Without the policy, the supervisor goes by its latest login or reload. */
static uint64_t current_walls(const struct inventory *inventory, const struct target *target)
{
	struct wall_digests digests;
	struct terms terms;
	struct error err;

	if (target_is_run(target) || inventory_terms(inventory, target, &terms, &digests, &err) < 0)
		return 0;
	return terms.walls;
}

static void send_to_ready(struct inventory *inventory, enum wire_type request,
			  enum stop_scope scope)
{
	FOR_EACH_TARGET(target, inventory) {
		struct stop_request stop = { scope, 0, inventory->dry_run };

		if (!target->report || target->failed || target->done)
			continue;
		if (scope == STOP_STALE)
			stop.walls = current_walls(inventory, target);
		target->done = true;
		ask_send(target, request, &stop, stop_timeout(target));
	}
}

static void settle(struct target *target, const char *state_dir, bool clear, bool force)
{
	int errnum = target->err.errnum;

	if (!target->failed || target->refused)
		return;
	if (errnum == ECONNRESET || errnum == ENOENT)
		target->failed = target->state != TARGET_STOPPED;
	else if (target->state == TARGET_DEAD && clear)
		target->failed = stop_clear_dead(target, state_dir, &target->err) < 0;
	else if (target->state == TARGET_UNRESPONSIVE && force)
		target->failed = stop_by_force(target, &target->err) < 0;
}

static void predict(struct target *target, bool whole)
{
	bool by_force = target->state == TARGET_UNRESPONSIVE;

	if (!whole || target->refused)
		return;
	if (target->failed && geteuid() == 0 && (by_force || target->state == TARGET_DEAD)) {
		target->failed = false;
		text_format(target->outcome.reason, sizeof(target->outcome.reason), "%s",
			    by_force ? REASON_SUPERVISOR_KILLED : REASON_SUPERVISOR_DIED);
	}
	if (!target->failed)
		target->state = TARGET_STOPPED;
}

void stop_all(struct inventory *inventory, enum wire_type request, enum stop_scope scope)
{
	bool whole = request == WIRE_STOP && scope == STOP_ALL;

	/* Those that answered at once do not wait for the stragglers' second chance. */
	ask_again(inventory);
	send_to_ready(inventory, request, scope);
	ask_collect(inventory);
	send_to_ready(inventory, request, scope);
	ask_collect(inventory);
	FOR_EACH_TARGET(target, inventory) {
		if (inventory->dry_run)
			predict(target, whole);
		else
			settle(target, inventory->state_dir, whole || request == WIRE_SWEEP,
			       whole && geteuid() == 0);
	}
}
