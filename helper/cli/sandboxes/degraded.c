/* What running sandboxes lack of their policy. */
#include "cli/sandboxes/degraded.h"

#include "cli/sandboxes/pools.h"
#include "cli/sandboxes/query.h"
#include "launch/cgroup/share.h"
#include "launch/cgroup/systemd.h"
#include "lib/spec/table.h"

/* Only under systemd is it sure that a host which has the controllers lets us use them. */
static void judge_without_cgroup(struct lacks *now, const struct lacks *told,
				 const struct spec *spec, enum setting_id id)
{
	const struct lack *why = lacks_find(told, setting_name(SET_CGROUP));
	const char *name = setting_name(id), *never = share_lack_for(spec, id);

	if (!never && why && why->origin == LACK_FAILURE)
		lacks_add(now, name, LACK_FAILURE, why->cause);
	else if (!never && systemd_is_running())
		lacks_add(now, name, LACK_CHANGE, BEGAN_WITHOUT_CGROUP);
	else if (share_needs_cgroup(spec, id))
		lacks_add(now, name, LACK_HOST, never ? never : BEGAN_WITHOUT_CGROUP);
}

static void judge_in_cgroup(struct lacks *now, const struct cgroup_id *cgroup,
			    const struct spec *spec, enum setting_id id)
{
	const char *name = setting_name(id), *never = share_lack_in(cgroup, id);
	struct error found;

	if (never)
		lacks_add(now, name, LACK_HOST, never);
	else if (id == SET_POOL && strcmp(cgroup->pool, spec->pool.name) != 0)
		lacks_add(now, name, LACK_CHANGE, BEGAN_OUTSIDE_POOL);
	else if (share_is_asked(spec, id) && share_verify(cgroup, spec, id, &found) < 0)
		lacks_add(now, name, LACK_DRIFT, found.text);
}

void degraded_judge(const struct target *target, const struct spec *spec)
{
	struct report *report = target->report;
	const struct lacks told = report->lacks;
	struct lacks *now = &report->lacks;
	struct cgroup_id cgroup;

	/* The first login may still be making the cgroup. From inside, its tree may be closed. */
	if (report->peak_processes == 0 || (report->has_cgroup && !pools_locate(target, &cgroup)))
		return;
	now->count = 0;
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		bool asked = id == SET_CGROUP ? spec_number(spec, id) != CGROUP_OFF
					      : share_is_asked(spec, id);
		bool by_pool = share_is_asked(spec, SET_POOL) && spec->pool.of[id] != SETTING_OFF;

		if (report->has_cgroup && (asked || by_pool))
			judge_in_cgroup(now, &cgroup, spec, id);
		else if (asked)
			judge_without_cgroup(now, &told, spec, id);
	}
	for (const struct lack *lack = told.items; lack < told.items + told.count; lack++)
		if (!share_governs(setting_find(lack->setting)))
			lacks_add(now, lack->setting, lack->origin, lack->cause);
	if (!report->has_cgroup && !report->counts_forks && report->terms.of[SET_ENFORCE] &&
	    report->terms.of[SET_MAX_PROCESSES] != SETTING_OFF)
		lacks_add(now, setting_name(SET_MAX_PROCESSES), LACK_CHANGE,
			  "a login began with no budget, so its forks are not counted");
}

/* Runs are left out: they follow no rule, and a user's own supervisor could report anything. */
int degraded_each(const char *conf, lack_visitor *visit, void *context, struct error *err)
{
	const struct cli cli = { .conf = conf };
	AUTO_INVENTORY struct inventory inventory = { 0 };

	if (inventory_open(&inventory, &cli, INVENTORY_LOOK, err) < 0 ||
	    inventory_find(&inventory, NULL, "", err) < 0)
		return -1;
	query_status(&inventory, false, QUERY_SHORT_TIMEOUT);
	inventory_mark_stale(&inventory);
	for (struct target *target = inventory.targets; target != inventory_end(&inventory);
	     target++)
		for (size_t i = 0; target->report && i < target->report->lacks.count; i++)
			visit(target->account.name, &target->report->lacks.items[i], context);
	return 0;
}
