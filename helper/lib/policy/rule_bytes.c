/* The parts of a policy as bytes, each writer beside its reader. */
#include "lib/policy/rule_bytes.h"

#include "lib/base/array.h"
#include "lib/policy/compiled.h"
#include "lib/spec/table.h"

static char *get_string(struct reader *in)
{
	char *copy = strdup(get_text(in));

	in->bad |= !copy;
	return copy;
}

/* One that is given, without its ranges and sources. */
static void put_value(FILE *out, enum setting_id id, const struct setting_value *value)
{
	enum setting_type type = setting_info(id)->type;

	if (type == TYPE_PATH || type == TYPE_MESSAGE)
		put_string(out, value->text);
	else
		/* A fraction of a second goes as negative milliseconds. */
		put_number(out, value->milliseconds ? -value->milliseconds : value->number);
	if (!setting_is_list(id))
		return;
	put_number(out, (int64_t)value->count);
	for (size_t i = 0; i < value->count; i++) {
		if (type == TYPE_NUMBERS) {
			put_number(out, value->numbers[i]);
		} else if (type == TYPE_ON_EXEC) {
			put_string(out, value->rules[i].program);
			put_number(out, value->rules[i].max_memory);
			put_number(out, value->rules[i].max_processes);
			put_number(out, value->rules[i].max_cpu);
		} else {
			put_string(out, value->strings[i]);
		}
	}
}

/* Reads a count and makes room for the items. Each takes two bytes or more of what is left. */
static void *get_array(struct reader *in, size_t *count, size_t max_count, size_t item_size)
{
	size_t wanted = (size_t)get_number(in, 0, (int64_t)MIN(max_count, in->left / 2));
	void *items = wanted ? calloc(wanted, item_size) : NULL;

	in->bad |= wanted && !items;
	*count = items ? wanted : 0;
	return items;
}

static void get_on_exec(struct reader *in, struct on_exec_rule *rule)
{
	if (!text_format(rule->program, sizeof(rule->program), "%s", get_text(in)))
		in->bad = true;
	rule->max_memory = get_any_number(in);
	rule->max_processes = get_any_number(in);
	rule->max_cpu = get_any_number(in);
}

static void get_list(struct reader *in, enum setting_type type, struct setting_value *value)
{
	if (type == TYPE_NUMBERS) {
		value->numbers = get_array(in, &value->count, SIZE_MAX, sizeof(*value->numbers));
		for (size_t i = 0; i < value->count; i++)
			value->numbers[i] = (uint32_t)get_number(in, 0, UINT32_MAX);
	} else if (type == TYPE_ON_EXEC) {
		value->rules = get_array(in, &value->count, ON_EXEC_MAX, sizeof(*value->rules));
		for (size_t i = 0; i < value->count; i++)
			get_on_exec(in, &value->rules[i]);
	} else {
		value->strings = get_array(in, &value->count, SIZE_MAX, sizeof(char *));
		for (size_t i = 0; i < value->count && !in->bad; i++)
			value->strings[i] = get_string(in);
	}
}

static void get_value(struct reader *in, enum setting_id id, struct setting_value *value)
{
	enum setting_type type = setting_info(id)->type;

	in->bad |= value->given;
	if (in->bad)
		return;
	value->given = true;
	if (type == TYPE_PATH || type == TYPE_MESSAGE)
		value->text = get_string(in);
	else
		value->number = get_any_number(in);
	if (setting_has(id, FRACTIONS) && value->number < 0 && value->number != SETTING_OFF)
		value_set_milliseconds(value, -value->number);
	if (setting_is_list(id))
		get_list(in, type, value);
}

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

static void get_profile(struct reader *in, struct catalog *catalog)
{
	const char *name = get_text(in);
	struct profile *profile = catalog_add(catalog, name, get_text(in));

	in->bad |= !profile;
	if (profile)
		get_layer(in, &profile->settings);
}

static void put_switch(FILE *out, const struct setting_value *value, int64_t otherwise)
{
	put_number(out, value ? value->number : otherwise);
}

void put_top_level(FILE *out, const struct policy *policy)
{
	const struct layer *defaults = &policy->defaults;

	put_number(out, COMPILED_FORMAT);
	put_string(out, policy_state_dir(policy));
	put_number(out, policy->history);
	put_number(out, policy->uid_min);
	put_switch(out, layer_find(defaults, SET_EXEMPT), setting_info(SET_EXEMPT)->initial);
	put_switch(out, layer_find(defaults, SET_ENFORCE), setting_info(SET_ENFORCE)->initial);
	put_string(out, policy_runtime_dir(policy));
	put_layer(out, defaults);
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
	put_switch(out, rule_find(rule, SET_EXEMPT), NOT_GIVEN);
	put_switch(out, rule_find(rule, SET_ENFORCE), NOT_GIVEN);
	put_number(out, rule->schedule.from);
	put_number(out, rule->schedule.until);
	put_number(out, rule->schedule.span_count);
	(void)fwrite(rule->schedule.spans, sizeof(struct week_span), rule->schedule.span_count,
		     out);
	put_number(out, rule->everyone);
	put_names(out, rule->users, rule->user_count);
	put_names(out, rule->prefixes, rule->prefix_count);
	for (size_t i = 0; i < rule->group_count; i++)
		put_string(out, rule->groups[i]->name);
	put_string(out, "");
	put_ranges(out, rule->uids, rule->uid_count);
	put_layer(out, &rule->settings);
	put_layer(out, &rule->added);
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
	get_names(&in, &rule->users, &rule->user_count);
	get_names(&in, &rule->prefixes, &rule->prefix_count);
	while (*(name = get_text(&in)))
		in.bad |= rule_add_group(policy, rule, name, &ignored) < 0;
	rule->uids = get_ranges(&in, &rule->uid_count, UINT32_MAX);
	get_layer(&in, &rule->settings);
	get_layer(&in, &rule->added);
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
