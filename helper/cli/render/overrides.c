/* An account's extensions, restrictions and pause, with who set them. */
#include "lib/state/overrides.h"
#include "cli/render/describe.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/policy/make_timeline.h"
#include "lib/spec/units.h"
#include "lib/spec/value.h"

struct short_text overrides_end_text(const struct restriction *restriction)
{
	return restriction->until == NEVER ? (struct short_text){ "it is reset" }
					   : units_time_text(restriction->until);
}

static void print_limit(enum setting_id id, int64_t limit)
{
	if (limit != SETTING_OFF)
		printf("%s %s, ", setting_name(id), value_number_text(id, limit).text);
}

void overrides_print(const struct overrides *overrides)
{
	for (size_t i = 0; i < overrides->extension_count; i++) {
		const struct extension *extension = &overrides->extension[i];

		printf("Extended: by %s, to %s, set by %s\n",
		       text_duration(extension->seconds).text,
		       units_time_text(extension->not_after + extension->seconds).text,
		       describe_uid(extension->by).text);
	}
	for (size_t i = 0; i < overrides->restriction_count; i++) {
		const struct restriction *one = &overrides->restrictions[i];

		if (one->until <= clock_unix())
			continue;
		printf("Restricted: ");
		print_limit(SET_MAX_MEMORY, one->budget.memory);
		print_limit(SET_MAX_PROCESSES, one->budget.processes);
		print_limit(SET_MAX_CPU, one->budget.cpu);
		printf("until %s, set by %s\n", overrides_end_text(one).text,
		       describe_uid(one->by).text);
	}
	if (overrides->paused)
		printf("Paused: until it is resumed, set by %s\n",
		       describe_uid(overrides->paused_by).text);
}

void overrides_explain(const struct spec *spec, json_object *json)
{
	struct overrides overrides;
	struct error err;

	if (overrides_read(&overrides, spec->state_dir, spec->account.uid, spec->account.name,
			   &err) < 0) {
		if (err.errnum != EACCES)
			log_stderr("warning: %s", err.text);
		else if (!json)
			puts("Extensions and restrictions are left out; `sandlock status` "
			     "shows them.");
	} else if (json) {
		overrides_add_json(json, &overrides);
	} else {
		overrides_print(&overrides);
	}
}

int64_t overrides_not_after(const struct policy *policy, const struct spec *spec)
{
	int64_t not_after = spec_number(spec, SET_NOT_AFTER);
	struct error err;
	AUTO_BORROWED struct spec now;

	spec_borrow(&now, &spec->account);
	/* On a failure it stays the policy's. */
	if (timeline_resolve(policy, &now, false, &err) != VERDICT_ERROR)
		(void)!overrides_find_deadline(&now, &not_after, &err);
	return not_after;
}
