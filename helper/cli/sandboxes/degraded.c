/* What running sandboxes lack of their policy: finding it, and showing it. */
#include "cli/sandboxes/degraded.h"

#include "cli/sandboxes/pools.h"
#include "cli/sandboxes/table.h"
#include "launch/cgroup/share.h"
#include "launch/cgroup/systemd.h"
#include "lib/spec/table.h"

static const struct lacks *lacks_of(const struct target *target)
{
	static const struct lacks none;

	return target->report ? &target->report->lacks : &none;
}

/* Only under systemd is it sure that a host which has the controllers lets us use them. */
static void judge_without_cgroup(struct lacks *now, const struct lack *told,
				 const struct spec *spec, enum setting_id id)
{
	const char *never = share_lack_for(spec, id);
	bool possible = !never && systemd_is_running();

	if (told && (told->origin != LACK_HOST || !possible))
		lacks_add(now, told->setting, told->origin, told->cause);
	else if (possible || share_needs_cgroup(spec, id))
		lacks_add(now, setting_name(id), never ? LACK_HOST : LACK_CHANGE,
			  never ? never : BEGAN_WITHOUT_CGROUP);
}

static void judge_in_cgroup(struct lacks *now, const struct lack *told, const struct spec *spec,
			    enum setting_id id, const struct cgroup_id *cgroup)
{
	const char *never = share_lack_in(cgroup, id);
	struct error found;
	struct lack *lack;

	if (never) {
		lacks_add(now, setting_name(id), LACK_HOST, never);
	} else if (id == SET_POOL && strcmp(cgroup->pool, spec->pool.name) != 0) {
		lacks_add(now, setting_name(id), LACK_CHANGE, BEGAN_OUTSIDE_POOL);
	} else if (share_is_asked(spec, id) && share_verify(cgroup, spec, id, &found) < 0) {
		bool failed = told && told->origin == LACK_FAILURE;

		lack = lacks_add(now, setting_name(id), failed ? LACK_FAILURE : LACK_CHANGE,
				 failed ? told->cause : found.text);
		if (lack)
			lack->reloadable = true;
	}
}

static bool is_wanted(const struct spec *spec, enum setting_id id, bool in_cgroup)
{
	if (id == SET_CGROUP)
		return spec_number(spec, id) != CGROUP_OFF;
	return share_is_asked(spec, id) ||
	       (in_cgroup && share_is_asked(spec, SET_POOL) && spec->pool.of[id] != SETTING_OFF);
}

void degraded_judge(const struct target *target, const struct spec *spec)
{
	struct report *report = target->report;
	const struct lacks told = report->lacks;
	struct lacks *now = &report->lacks;
	struct cgroup_id cgroup;

	/* The first login may still be making the cgroup. From inside, its tree may be closed. */
	if (report->peak_processes == 0 || (report->has_cgroup && !pools_locate(target, &cgroup)))
		spec = NULL;
	now->count = 0;
	for (enum setting_id id = 0; spec && id < SET_COUNT; id++) {
		const struct lack *lack = lacks_find(&told, setting_name(id));

		if (!is_wanted(spec, id, report->has_cgroup))
			continue;
		if (report->has_cgroup)
			judge_in_cgroup(now, lack, spec, id, &cgroup);
		else
			judge_without_cgroup(now, lack, spec, id);
	}
	for (const struct lack *lack = told.items; lack < told.items + told.count; lack++)
		if (!spec || !share_governs(setting_find(lack->setting)))
			lacks_add(now, lack->setting, lack->origin, lack->cause);
	if (spec && !report->has_cgroup && !report->counts_forks && report->terms.of[SET_ENFORCE] &&
	    report->terms.of[SET_MAX_PROCESSES] != SETTING_OFF)
		lacks_add(now, setting_name(SET_MAX_PROCESSES), LACK_CHANGE,
			  "a login began with no budget, so its forks are not counted");
}

void degraded_describe(json_object *json, const struct target *target)
{
	const struct lacks *lacks = lacks_of(target);
	json_object *list = json_object_new_array();

	for (const struct lack *lack = lacks->items; lack < lacks->items + lacks->count; lack++) {
		json_object *entry = json_object_new_object();

		json_object_object_add(entry, "setting", cli_json_text(lack->setting));
		json_object_object_add(entry, "origin", cli_json_text(lack_origin_name(lack)));
		json_object_object_add(entry, "cause", cli_json_text(lack->cause));
		json_object_array_add(list, entry);
	}
	cli_add_truth(json, "degraded", lacks->count > 0);
	json_object_object_add(json, "lacks", list);
}

void degraded_print_status(const struct target *target)
{
	const struct lacks *lacks = lacks_of(target);

	for (const struct lack *lack = lacks->items; lack < lacks->items + lacks->count; lack++) {
		char line[2 * sizeof(*lack)], escaped[4 * sizeof(line)];

		text_format(line, sizeof(line), "lacks %s: %s", lack->setting, lack->cause);
		printf("Degraded: it %s\n", text_escape(escaped, sizeof(escaped), line));
	}
}

static size_t count_alike(const struct target *from, const struct target *to,
			  const struct lack *lack)
{
	size_t count = 0;

	for (; from != to; from++) {
		const struct lack *other = lacks_find(lacks_of(from), lack->setting);

		count += other && strcmp(other->cause, lack->cause) == 0;
	}
	return count;
}

int degraded_print_table(const struct inventory *inventory, struct error *err)
{
	static const char *const headings[] = { "LACKING", ">SANDBOXES", "ORIGIN", "CAUSE", NULL };
	const struct target *first = inventory->targets, *end = inventory_end(inventory);
	struct table table;

	while (first != end && lacks_of(first)->count == 0)
		first++;
	if (first == end)
		return 0;
	table_start(&table, headings);
	for (const struct target *target = first; target != end; target++) {
		for (size_t i = 0; i < lacks_of(target)->count; i++) {
			const struct lack *lack = &lacks_of(target)->items[i];

			if (count_alike(first, target, lack) > 0)
				continue;
			table_row(&table);
			table_cell(&table, NULL, "%s", lack->setting);
			table_cell(&table, NULL, "%zu", count_alike(target, end, lack));
			table_cell(&table, NULL, "%s", lack_origin_name(lack));
			table_cell(&table, NULL, "%s", lack->cause);
		}
	}
	putchar('\n');
	return table_print(&table, stdout, err);
}
