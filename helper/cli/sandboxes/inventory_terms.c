/* Running sandboxes, compared with the policy as it is now. */
#include <string.h>

#include "cli/sandboxes/inventory.h"
#include "lib/base/log.h"

static void lift(struct terms *terms, struct wall_digests *digests)
{
	AUTO_SPEC struct spec defaults;

	spec_init(&defaults, SPEC_LOGIN);
	terms_from_spec(terms, &defaults);
	terms_wall_digests(digests, &defaults);
	terms->of[SET_MAX_PROCESSES] = SETTING_OFF;
	terms->walls = WALLS_NONE;
}

int inventory_terms(const struct inventory *inventory, const struct target *target,
		    struct terms *terms, struct wall_digests *digests, struct error *err)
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
		verdict = policy_resolve(inventory->policy, &spec, err);
	if (verdict == VERDICT_CONFINED) {
		terms_from_spec(terms, &spec);
		terms_wall_digests(digests, &spec);
	} else {
		lift(terms, digests);
	}
	/* It was only borrowed. */
	spec.account = (struct account){ 0 };
	spec_free(&spec);
	return verdict == VERDICT_ERROR ? -1 : verdict == VERDICT_CONFINED;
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
		confined = inventory_terms(inventory, target, &terms, &digests, &err);
		if (confined < 0)
			log_debug("%s: %s", target->account.name, err.text);
		else if (terms.walls != report->terms.walls)
			mark_stale(report, confined && memcmp(&digests, &report->digests,
							      sizeof(digests)) == 0);
	}
}
