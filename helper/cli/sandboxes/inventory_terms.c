/* Running sandboxes, compared with the policy as it is now. */
#include <string.h>

#include "cli/sandboxes/degraded.h"
#include "cli/sandboxes/inventory.h"
#include "lib/base/log.h"
#include "lib/timeline/make.h"

/* With `judge`, it also corrects what the report says is lacking. */
static int resolve(const struct inventory *inventory, const struct target *target,
		   struct terms *terms, struct wall_digests *digests, struct timeline **timeline,
		   bool judge, struct error *err)
{
	enum verdict verdict = VERDICT_EXEMPT;
	struct spec spec;

	if (!inventory->policy_binds)
		return fail(err, "the policy cannot be used");
	/* An outage of the directory service must not pass for an exemption. */
	if (!target->account.home)
		return fail(err, "its account does not resolve");
	spec_init(&spec, SPEC_LOGIN);
	spec.account = target->account;
	if (!stacks_spare(&inventory->stacks, inventory->cli->conf, &spec.account))
		verdict = timeline ? timeline_resolve(inventory->policy, &spec, false, err)
				   : policy_resolve(inventory->policy, &spec, err);
	if (verdict != VERDICT_CONFINED) {
		timeline_lift(terms, digests);
	} else {
		terms_from_spec(terms, &spec);
		if (digests)
			terms_wall_digests(digests, &spec);
	}
	if (judge && verdict == VERDICT_CONFINED)
		degraded_judge(target, &spec);
	else if (judge && verdict != VERDICT_ERROR)
		target->report->lacks.count = 0;
	if (timeline && spec.timeline &&
	    !(*timeline = timeline_unpack(spec.timeline, spec.timeline_size, err)))
		verdict = VERDICT_ERROR;
	/* It was only borrowed. */
	spec.account = (struct account){ 0 };
	spec_free(&spec);
	return verdict == VERDICT_ERROR ? -1 : verdict == VERDICT_CONFINED;
}

int inventory_terms(const struct inventory *inventory, const struct target *target,
		    struct terms *terms, struct wall_digests *digests, struct error *err)
{
	return resolve(inventory, target, terms, digests, NULL, false, err);
}

int inventory_timeline(const struct inventory *inventory, const struct target *target,
		       struct terms *terms, struct timeline **timeline, struct error *err)
{
	*timeline = NULL;
	return resolve(inventory, target, terms, NULL, timeline, false, err);
}

/* Whatever the supervisor holds current is stale, and the rest too unless the edit was undone. */
static void mark_stale(struct report *report, bool undone)
{
	uint32_t older = MIN(report->stale_processes, report->processes);

	report->stale_processes = report->processes - (undone ? older : 0);
	for (size_t i = 0; i < report->listed_count; i++)
		report->listed[i].stale = !(undone && report->listed[i].stale);
}

void inventory_mark_stale(struct inventory *inventory)
{
	struct wall_digests digests;
	struct terms terms;
	struct error err;

	for (struct target *target = inventory->targets; target != inventory_end(inventory);
	     target++) {
		struct report *report = target->report;
		int confined;

		if (!report || target_is_run(target))
			continue;
		confined = resolve(inventory, target, &terms, &digests, NULL, true, &err);
		if (confined < 0)
			log_debug("%s: %s", target->account.name, err.text);
		else if (terms.walls != report->terms.walls)
			mark_stale(report, confined && memcmp(&digests, &report->digests,
							      sizeof(digests)) == 0);
	}
}
