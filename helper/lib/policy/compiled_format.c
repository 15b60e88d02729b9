/* The parts of a policy as bytes, each writer beside its reader. */
#include "lib/policy/compiled_format.h"

#include "lib/base/array.h"
#include "lib/policy/compiled.h"
#include "lib/spec/table.h"

static char *get_string(struct reader *in)
{
	char *copy = strdup(get_text(in));

	in->bad |= !copy;
	return copy;
}

static void put_array(FILE *out, const void *items, size_t count, size_t item_size)
{
	put_number(out, (int64_t)count);
	if (count)
		(void)fwrite(items, item_size, count, out);
}

static void *get_array(struct reader *in, size_t *count, size_t item_size)
{
	size_t wanted = (size_t)get_number(in, 0, (int64_t)(in->left / item_size));
	void *items = wanted ? calloc(wanted, item_size) : NULL;

	in->bad |= wanted && !items;
	*count = items ? wanted : 0;
	if (items)
		get_bytes(in, items, wanted * item_size);
	return items;
}

static void put_strings(FILE *out, char *const *strings, size_t count)
{
	put_number(out, (int64_t)count);
	for (size_t i = 0; i < count; i++)
		put_string(out, strings[i]);
}

static void get_strings(struct reader *in, char ***strings, size_t *count)
{
	struct error ignored;

	for (int64_t left = get_any_number(in); left > 0 && !in->bad; left--)
		in->bad |= strings_add(strings, count, get_text(in), &ignored) < 0;
}

/* A value in a layer has not been settled, so its numbers are all in ranges. */
static void put_value(FILE *out, enum setting_id id, const struct setting_value *value)
{
	put_string(out, value->source);
	put_number(out, value->given);
	put_number(out, value->number);
	put_strings(out, &value->text, value->text != NULL);
	if (setting_info(id)->type == TYPE_ON_EXEC)
		put_array(out, value->rules, value->count, sizeof(*value->rules));
	else
		put_strings(out, value->strings, value->count);
	put_array(out, value->ranges, value->range_count, sizeof(*value->ranges));
}

/* spec_finish() validates the values. These checks are only those that keep reading them safe. */
static void get_value(struct reader *in, enum setting_id id, struct setting_value *value)
{
	value->source = get_string(in);
	value->given = get_number(in, 0, 1);
	value->number = get_any_number(in);
	value->text = get_number(in, 0, 1) ? get_string(in) : NULL;
	if (setting_info(id)->type == TYPE_ON_EXEC)
		value->rules = get_array(in, &value->count, sizeof(*value->rules));
	else
		get_strings(in, &value->strings, &value->count);
	value->ranges = get_array(in, &value->range_count, sizeof(*value->ranges));
	in->bad |= value->strings && setting_info(id)->type == TYPE_NUMBERS;
	for (size_t i = 0; value->rules && i < value->count; i++)
		in->bad |= !memchr(value->rules[i].program, '\0', ON_EXEC_PATH_SIZE);
	for (size_t i = 0; i < value->range_count; i++)
		in->bad |=
			MAX(value->ranges[i].first, value->ranges[i].last) > setting_info(id)->max;
}

/* An empty name ends it. */
static void put_layer(FILE *out, const struct layer *layer)
{
	for (size_t i = 0; i < layer->count; i++) {
		put_string(out, setting_name(layer->items[i].id));
		put_value(out, layer->items[i].id, &layer->items[i].value);
	}
	put_string(out, "");
}

static void get_layer(struct reader *in, struct layer *layer)
{
	for (const char *name; *(name = get_text(in));) {
		enum setting_id id = setting_find(name);
		struct assignment *item = id == SET_COUNT ? NULL : layer_add(layer, id);

		in->bad |= !item;
		if (item)
			get_value(in, id, &item->value);
	}
}

void put_profile(FILE *out, const struct profile *profile)
{
	put_string(out, profile->name);
	put_string(out, profile->source);
	put_layer(out, &profile->settings);
}

static void get_profile(struct reader *in, struct catalog *catalog)
{
	const char *name = get_text(in);
	struct profile *profile = catalog_add(catalog, name, get_text(in));

	in->bad |= !profile;
	if (profile)
		get_layer(in, &profile->settings);
}

void put_top_level(FILE *out, const struct policy *policy)
{
	put_number(out, COMPILED_FORMAT);
	put_string(out, policy_state_dir(policy));
	put_number(out, policy->history);
	put_number(out, policy->uid_min);
	put_number(out, policy_switch(policy, SET_EXEMPT));
	put_number(out, policy_switch(policy, SET_ENFORCE));
	put_string(out, policy_runtime_dir(policy));
	put_layer(out, &policy->defaults);
	for (size_t i = 0; i < policy->pools.count; i++)
		put_profile(out, policy->pools.items[i]);
}

void get_top_head(struct reader *in, struct top_head *head)
{
	(void)get_number(in, COMPILED_FORMAT, COMPILED_FORMAT);
	head->state_dir = get_text(in);
	head->history = get_number(in, 0, MAX_HISTORY);
	head->uid_min = (uid_t)get_number(in, 0, UINT32_MAX);
	head->exempt = get_number(in, 0, 1);
	head->enforce = get_number(in, 0, 1);
}

static bool load_top_level(struct records *records, struct policy *policy)
{
	struct reader in;
	AUTO_FREE void *record = records_find(records, RECORD_TOP, "", &in);
	struct top_head head;

	get_top_head(&in, &head);
	policy->state_dir = strdup(head.state_dir);
	policy->history = head.history;
	policy->uid_min = head.uid_min;
	policy->runtime_dir = get_string(&in);
	get_layer(&in, &policy->defaults);
	while (in.left && !in.bad)
		get_profile(&in, &policy->pools);
	return !in.bad && policy->state_dir;
}

void put_rule(FILE *out, const struct rule *rule)
{
	put_string(out, rule->source);
	put_number(out, rule->final);
	put_number(out, rule->missing_ok);
	put_number(out, rule_switch(rule, SET_EXEMPT));
	put_number(out, rule_switch(rule, SET_ENFORCE));
	put_number(out, rule->schedule.from);
	put_number(out, rule->schedule.until);
	put_array(out, rule->schedule.spans, rule->schedule.span_count, sizeof(struct week_span));
	put_number(out, rule->everyone);
	put_strings(out, rule->users, rule->user_count);
	put_strings(out, rule->prefixes, rule->prefix_count);
	for (size_t i = 0; i < rule->group_count; i++)
		put_string(out, rule->groups[i]->name);
	put_string(out, "");
	put_array(out, rule->uids, rule->uid_count, sizeof(*rule->uids));
	put_layer(out, &rule->settings);
	put_layer(out, &rule->added);
	put_layer(out, &rule->at_least);
	put_string(out, rule->profile_name);
}

void get_rule_head(struct reader *in, struct rule_head *head)
{
	struct schedule *schedule = &head->schedule;

	*head = (struct rule_head){ .source = get_text(in) };
	head->final = get_number(in, 0, 1);
	head->missing_ok = get_number(in, 0, 1);
	head->exempt = (int)get_number(in, NOT_GIVEN, 1);
	head->enforce = (int)get_number(in, NOT_GIVEN, 1);
	schedule->from = get_any_number(in);
	schedule->until = get_any_number(in);
	schedule->span_count = (uint32_t)get_number(in, 0, SCHEDULE_MAX_SPANS);
	get_bytes(in, schedule->spans, schedule->span_count * sizeof(struct week_span));
	in->bad |= !schedule_is_sound(schedule);
}

static const struct profile *load_profile(struct records *records, struct catalog *profiles,
					  const char *name)
{
	AUTO_FREE void *record = NULL;
	struct reader in = { 0 };

	if (!catalog_get(profiles, name)) {
		record = records_find(records, RECORD_PROFILE, name, &in);
		get_profile(&in, profiles);
	}
	return in.bad ? NULL : catalog_get(profiles, name);
}

static bool load_rule(struct records *records, struct policy *policy, uint32_t number)
{
	struct reader in;
	AUTO_FREE void *record = records_find(records, RECORD_RULE, compiled_key(number).text, &in);
	struct rule_head head;
	struct error ignored;
	struct rule *rule;
	const char *name;

	get_rule_head(&in, &head);
	if (!ARRAY_GROW(policy->rules, policy->rule_count))
		return false;
	rule = &policy->rules[policy->rule_count++];
	*rule = (struct rule){ .source = strdup(head.source),
			       .final = head.final,
			       .missing_ok = head.missing_ok,
			       .schedule = head.schedule };
	rule->everyone = get_number(&in, 0, 1);
	get_strings(&in, &rule->users, &rule->user_count);
	get_strings(&in, &rule->prefixes, &rule->prefix_count);
	while (*(name = get_text(&in)))
		in.bad |= rule_add_group(policy, rule, name, &ignored) < 0;
	rule->uids = get_array(&in, &rule->uid_count, sizeof(*rule->uids));
	get_layer(&in, &rule->settings);
	get_layer(&in, &rule->added);
	get_layer(&in, &rule->at_least);
	name = get_text(&in);
	if (*name && !(rule->profile = load_profile(records, &policy->profiles, name)))
		return false;
	return !in.bad && rule->source;
}

struct policy *compiled_load(struct records *records, const uint32_t *rules, size_t rule_count)
{
	struct policy *policy = policy_new();
	bool whole = policy && load_top_level(records, policy);

	for (size_t i = 0; whole && i < rule_count; i++)
		whole = load_rule(records, policy, rules[i]);
	if (!whole) {
		policy_free(policy);
		return NULL;
	}
	groups_preload(policy);
	return policy;
}
