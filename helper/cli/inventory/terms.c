/* Running sandboxes, compared with the policy as it is now. */
#include <string.h>

#include "cli/inventory/inventory.h"
#include "launch/cgroup/sharing.h"
#include "launch/cgroup/systemd.h"
#include "lib/base/log.h"
#include "lib/policy/make_timeline.h"

static int resolve(const struct inventory *inventory, struct spec *spec, struct terms *terms,
		   struct wall_digests *digests, bool timed, struct error *err)
{
	enum verdict verdict = VERDICT_EXEMPT;

	if (!inventory->policy_binds)
		return fail(err, "the policy cannot be used");
	/* An outage of the directory service must not pass for an exemption. */
	if (!spec->account.home)
		return fail(err, "its account does not resolve");
	if (!stacks_spare(&inventory->stacks, inventory->cli->conf, &spec->account))
		verdict = timed ? timeline_resolve(inventory->policy, spec, false, err)
				: policy_resolve(inventory->policy, spec, err);
	if (verdict != VERDICT_CONFINED) {
		timeline_lift(terms, digests);
	} else {
		terms_from_spec(terms, spec);
		if (digests)
			terms_wall_digests(digests, spec);
	}
	return verdict == VERDICT_ERROR ? -1 : verdict == VERDICT_CONFINED;
}

int inventory_resolve(const struct inventory *inventory, struct spec *spec, struct terms *terms,
		      struct wall_digests *digests, struct error *err)
{
	return resolve(inventory, spec, terms, digests, false, err);
}

int inventory_terms(const struct inventory *inventory, const struct target *target,
		    struct terms *terms, struct wall_digests *digests, struct error *err)
{
	AUTO_BORROWED struct spec spec;

	spec_borrow(&spec, &target->account);
	return resolve(inventory, &spec, terms, digests, false, err);
}

int inventory_timeline(const struct inventory *inventory, const struct target *target,
		       struct terms *terms, struct timeline **timeline, struct error *err)
{
	AUTO_BORROWED struct spec spec;
	int confined;

	spec_borrow(&spec, &target->account);
	confined = resolve(inventory, &spec, terms, NULL, true, err);
	*timeline = take_ptr(spec.timeline);
	return confined;
}

/* Only under systemd is it sure that a host which has the controllers lets us use them. */
static void judge_without_cgroup(struct lacks *now, const struct lacks *reported,
				 const struct spec *spec, enum setting_id id)
{
	const struct lack *why = lacks_find(reported, setting_name(SET_CGROUP));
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

/* Judges anew, by the kernel's files and by `spec`, all that needs a cgroup. */
static void correct_lacks(const struct target *target, const struct spec *spec)
{
	struct report *report = target->report;
	const struct lacks reported = report->lacks;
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
			judge_without_cgroup(now, &reported, spec, id);
	}
	for (const struct lack *lack = reported.items; lack < reported.items + reported.count;
	     lack++)
		if (!share_governs(setting_find(lack->setting)))
			lacks_add(now, lack->setting, lack->origin, lack->cause);
	if (!report->has_cgroup && !report->counts_forks && report->terms.of[SET_ENFORCE] &&
	    report->terms.of[SET_MAX_PROCESSES] != SETTING_OFF)
		lacks_add(now, setting_name(SET_MAX_PROCESSES), LACK_CHANGE,
			  "a login began with no budget, so its forks are not counted");
}

/* The walls have changed, so all processes are stale, except older ones if an edit was undone. */
static void mark_stale(struct report *report, bool undone)
{
	uint32_t older = MIN(report->stale_processes, report->processes);

	report->stale_processes = report->processes - (undone ? older : 0);
	for (size_t i = 0; i < report->listed_count; i++)
		report->listed[i].stale = !(undone && report->listed[i].stale);
}

static void correct_report(const struct inventory *inventory, const struct target *target)
{
	struct report *report = target->report;
	AUTO_BORROWED struct spec spec;
	struct wall_digests digests;
	struct terms terms;
	struct error err;
	int confined;

	spec_borrow(&spec, &target->account);
	confined = resolve(inventory, &spec, &terms, &digests, false, &err);
	if (confined < 0) {
		log_debug("%s: %s", target->account.name, err.text);
		return;
	}
	if (confined)
		correct_lacks(target, &spec);
	else
		report->lacks.count = 0;
	if (terms.walls != report->terms.walls)
		mark_stale(report,
			   confined && memcmp(&digests, &report->digests, sizeof(digests)) == 0);
}

void inventory_mark_stale(struct inventory *inventory)
{
	FOR_EACH_TARGET(target, inventory)
		if (target->report && !target_is_run(target))
			correct_report(inventory, target);
}

bool inventory_caller_is_stale(const struct target *target)
{
	for (size_t i = 0; target->report && i < target->report->listed_count; i++)
		if (target->report->listed[i].pid == getpid())
			return target->report->listed[i].stale;
	return false;
}
