/* The parts of a policy as bytes, each writer beside its reader. */
#include "lib/policy/rule_bytes.h"

#include "lib/base/array.h"
#include "lib/spec/table.h"

static void put_ranges(FILE *out, const struct number_range *ranges, size_t count)
{
	put_number(out, (int64_t)count);
	for (size_t i = 0; i < count; i++) {
		put_number(out, ranges[i].first);
		put_number(out, ranges[i].last);
	}
}

static struct number_range *get_ranges(struct reader *in, size_t *count, int64_t max)
{
	struct number_range *ranges = get_array(in, count, SIZE_MAX, sizeof(*ranges));

	for (size_t i = 0; i < *count; i++) {
		ranges[i].first = (uint32_t)get_number(in, 0, max);
		ranges[i].last = (uint32_t)get_number(in, 0, max);
	}
	return ranges;
}

/* None of them is empty, so an empty one ends the list. */
static void put_names(FILE *out, char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		put_string(out, names[i]);
	put_string(out, "");
}

static void get_names(struct reader *in, char ***names, size_t *count)
{
	struct error ignored;

	for (const char *name; *(name = get_text(in));)
		in->bad |= strings_add(names, count, name, &ignored) < 0;
}

static void put_layer(FILE *out, const struct layer *layer)
{
	for (size_t i = 0; i < layer->count; i++) {
		const struct setting_value *value = &layer->items[i].value;

		put_string(out, setting_name(layer->items[i].id));
		put_string(out, value->source);
		put_number(out, value->given);
		if (value->given)
			put_value(out, layer->items[i].id, value);
		put_ranges(out, value->ranges, value->range_count);
	}
	put_string(out, "");
}

static void get_layer(struct reader *in, struct layer *layer)
{
	for (const char *name; *(name = get_text(in));) {
		enum setting_id id = setting_find(name);
		struct assignment *item = id == SET_COUNT ? NULL : layer_add(layer, id);

		in->bad |= !item;
		if (!item)
			return;
		item->value.source = get_string(in);
		if (get_number(in, 0, 1))
			get_value(in, id, &item->value);
		item->value.ranges =
			get_ranges(in, &item->value.range_count, setting_info(id)->max);
	}
}

void put_profile(FILE *out, const struct profile *profile)
{
	put_string(out, profile->name);
	put_string(out, profile->source);
	put_layer(out, &profile->settings);
}

void get_profile(struct reader *in, struct catalog *catalog)
{
	const char *name = get_text(in);
	struct profile *profile = catalog_add(catalog, name, get_text(in));

	in->bad |= !profile;
	if (profile)
		get_layer(in, &profile->settings);
}

void put_top_level(FILE *out, const struct policy *policy)
{
	put_string(out, policy_runtime_dir(policy));
	put_string(out, policy_state_dir(policy));
	put_number(out, policy->history);
	put_number(out, policy->uid_min);
	put_layer(out, &policy->defaults);
	for (size_t i = 0; i < policy->pools.count; i++)
		put_profile(out, policy->pools.items[i]);
}

void get_top_level(struct reader *in, struct policy *policy)
{
	policy->runtime_dir = get_string(in);
	policy->state_dir = get_string(in);
	policy->history = get_number(in, 0, MAX_HISTORY);
	policy->uid_min = (uid_t)get_number(in, 0, UINT32_MAX);
	get_layer(in, &policy->defaults);
	while (in->left && !in->bad)
		get_profile(in, &policy->pools);
}

static void put_schedule(FILE *out, const struct schedule *schedule)
{
	put_number(out, schedule->from);
	put_number(out, schedule->until);
	put_number(out, schedule->span_count);
	(void)fwrite(schedule->spans, sizeof(schedule->spans[0]), schedule->span_count, out);
}

static void get_schedule(struct reader *in, struct schedule *schedule)
{
	schedule->from = get_any_number(in);
	schedule->until = get_any_number(in);
	schedule->span_count = (uint32_t)get_number(in, 0, SCHEDULE_MAX_SPANS);
	get_bytes(in, schedule->spans, schedule->span_count * sizeof(schedule->spans[0]));
	in->bad |= !schedule_is_sound(schedule);
}

void put_rule(FILE *out, const struct rule *rule)
{
	put_string(out, rule->source);
	put_number(out, rule->everyone);
	put_number(out, rule->final);
	put_number(out, rule->missing_ok);
	put_names(out, rule->users, rule->user_count);
	put_names(out, rule->prefixes, rule->prefix_count);
	for (size_t i = 0; i < rule->group_count; i++)
		put_string(out, rule->groups[i]->name);
	put_string(out, "");
	put_ranges(out, rule->uids, rule->uid_count);
	put_schedule(out, &rule->schedule);
	put_string(out, rule->profile_name);
	put_layer(out, &rule->settings);
	put_layer(out, &rule->added);
}

struct rule *get_rule(struct reader *in, struct policy *policy)
{
	struct error ignored;
	struct rule *rule;

	in->bad |= !ARRAY_GROW(policy->rules, policy->rule_count);
	if (in->bad)
		return NULL;
	rule = &policy->rules[policy->rule_count++];
	*rule = (struct rule){ .source = get_string(in) };
	rule->everyone = get_number(in, 0, 1);
	rule->final = get_number(in, 0, 1);
	rule->missing_ok = get_number(in, 0, 1);
	get_names(in, &rule->users, &rule->user_count);
	get_names(in, &rule->prefixes, &rule->prefix_count);
	for (const char *name; *(name = get_text(in));)
		in->bad |= rule_add_group(policy, rule, name, &ignored) < 0;
	rule->uids = get_ranges(in, &rule->uid_count, UINT32_MAX);
	get_schedule(in, &rule->schedule);
	rule->profile_name = get_string(in);
	if (rule->profile_name && !rule->profile_name[0])
		free(take_ptr(rule->profile_name));
	get_layer(in, &rule->settings);
	get_layer(in, &rule->added);
	return rule;
}
