/* An account's extensions, restrictions and pause, with who set them. */
#include "cli/sandboxes/show_overrides.h"

#include "cli/sandboxes/describe.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/protocol/overrides.h"
#include "lib/spec/units.h"
#include "lib/spec/value.h"
#include "lib/timeline/make.h"

/* Escaped. */
static struct short_text name_of(uid_t uid)
{
	struct account account = { 0 };
	struct short_text name;
	struct error err;

	if (account_by_uid(&account, uid, &err) == 0)
		text_escape(name.text, sizeof(name.text), account.name);
	else
		text_format(name.text, sizeof(name.text), "uid %u", uid);
	account_free(&account);
	return name;
}

static json_object *json_set_by(uid_t uid)
{
	json_object *json = json_object_new_object();

	json_object_object_add(json, "by", json_object_new_string(name_of(uid).text));
	cli_add_number(json, "by_uid", uid);
	return json;
}

static json_object *json_extension(const struct extension *extension)
{
	json_object *entry = json_set_by(extension->by);

	cli_add_number(entry, "seconds", extension->seconds);
	cli_add_number(entry, "not_after", extension->not_after + extension->seconds);
	return entry;
}

void overrides_add_json(json_object *json, const struct overrides *overrides)
{
	const struct extension *last = overrides_last_extension(overrides);
	json_object *entry, *list = json_object_new_array();

	json_object_object_add(json, "extension", last ? json_extension(last) : NULL);
	for (size_t i = 0; i < overrides->extension_count; i++)
		json_object_array_add(list, json_extension(&overrides->extension[i]));
	json_object_object_add(json, "extensions", list);
	list = json_object_new_array();
	for (size_t i = 0; i < overrides->restriction_count; i++) {
		const struct restriction *one = &overrides->restrictions[i];

		if (one->until <= clock_unix())
			continue;
		entry = json_set_by(one->by);
		json_object_object_add(entry, "limits", describe_budget(&one->budget));
		cli_add_number(entry, "until", one->until == NEVER ? SETTING_OFF : one->until);
		json_object_array_add(list, entry);
	}
	json_object_object_add(json, "restrictions", list);
	json_object_object_add(json, "pause",
			       overrides->paused ? json_set_by(overrides->paused_by) : NULL);
}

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
		       name_of(extension->by).text);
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
		       name_of(one->by).text);
	}
	if (overrides->paused)
		printf("Paused: until it is resumed, set by %s\n",
		       name_of(overrides->paused_by).text);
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
	struct spec now;

	spec_init(&now, SPEC_LOGIN);
	now.account = spec->account;
	/* On a failure it stays the policy's. */
	if (timeline_resolve(policy, &now, false, &err) != VERDICT_ERROR)
		(void)!overrides_find_deadline(&now, &not_after, &err);
	/* It was only borrowed. */
	now.account = (struct account){ 0 };
	spec_free(&now);
	return not_after;
}
