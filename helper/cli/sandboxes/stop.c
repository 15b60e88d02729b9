/* Ending sandboxes by asking their supervisors. */
#include "cli/sandboxes/stop.h"

#include "cli/sandboxes/query.h"

/* Root waits no longer than this for another user's run, whose stop_grace is their choice. */
#define LONGEST_FOREIGN_GRACE 60

static int64_t patience_for(const struct target *target)
{
	int64_t grace = MAX(target->report->terms.stop_grace, 0);

	if (target_is_run(target) && target->address.uid != geteuid())
		grace = MIN(grace, LONGEST_FOREIGN_GRACE);
	return MIN(clock_after(2 * ASK_PATIENCE, grace), NEVER / 2);
}

/* Without the policy, the supervisor goes by its latest login or reload. */
static uint64_t current_walls(const struct fleet *fleet, const struct target *target)
{
	struct wall_digests digests;
	struct terms terms;
	struct error err;

	if (target_is_run(target) || fleet_terms(fleet, target, &terms, &digests, &err) < 0)
		return 0;
	return terms.walls;
}

static void send_to_ready(struct fleet *fleet, enum wire_type request, enum stop_scope scope)
{
	for (struct target *target = fleet->targets; target != fleet_end(fleet); target++) {
		struct stop_request stop = { scope, 0 };

		if (!target->report || target->failed || target->done)
			continue;
		if (scope == STOP_STALE)
			stop.walls = current_walls(fleet, target);
		target->done = true;
		ask_send(target, request, &stop, request == WIRE_STOP ? sizeof(stop) : 0,
			 patience_for(target));
	}
}

static void settle(struct target *target, bool clear, bool force)
{
	int errnum = target->err.errnum;

	if (!target->failed || target->refused)
		return;
	if (errnum == ECONNRESET || errnum == ENOENT)
		target->failed = target->state != TARGET_STOPPED;
	else if (target->state == TARGET_DEAD && clear)
		target->failed = halt_clear_dead(target, &target->err) < 0;
	else if (target->state == TARGET_UNRESPONSIVE && force)
		target->failed = halt_by_force(target, &target->err) < 0;
}

void halt_all(struct fleet *fleet, enum wire_type request, enum stop_scope scope)
{
	bool whole = request == WIRE_STOP && scope == STOP_ALL;

	/* Those that answered at once do not wait for the stragglers' second chance. */
	ask_again(fleet);
	send_to_ready(fleet, request, scope);
	ask_collect(fleet);
	send_to_ready(fleet, request, scope);
	ask_collect(fleet);
	for (struct target *target = fleet->targets; target != fleet_end(fleet); target++)
		settle(target, whole || request == WIRE_SWEEP, whole && geteuid() == 0);
}
