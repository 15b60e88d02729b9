/* A policy once it is read: looking things up in it, and freeing it. */
#include "lib/policy/rules.h"

#include <search.h>

#include "lib/base/array.h"
#include "lib/spec/suggest.h"
#include "lib/spec/value.h"

#define MAX_SUGGESTED 200

int compare_named(const void *one, const void *other)
{
	return strcmp(*(char *const *)one, *(char *const *)other);
}

const struct profile *policy_find_profile(const struct policy *policy, const char *name,
					  struct error *err)
{
	struct profile **found = tfind(&name, &policy->profile_tree, compare_named);
	struct suggestion suggestion = { .typed = name };

	if (found)
		return *found;
	for (size_t i = 0; i < MIN(policy->profile_count, MAX_SUGGESTED); i++)
		suggest_offer(&suggestion, policy->profiles[i]->name);
	error_format(err, 0, "unknown profile \"%.64s\"%s", name, suggestion.hint);
	return NULL;
}

const struct setting_value *layer_find(const struct layer *layer, enum setting_id id)
{
	for (size_t i = layer->count; i > 0; i--)
		if (layer->items[i - 1].id == id)
			return &layer->items[i - 1].value;
	return NULL;
}

const struct setting_value *rule_find(const struct rule *rule, enum setting_id id)
{
	const struct setting_value *own = layer_find(&rule->settings, id);

	return own || !rule->profile ? own : layer_find(&rule->profile->settings, id);
}

static void layer_each(const struct layer *layer, void (*visit)(const struct assignment *, void *),
		       void *context)
{
	for (size_t i = 0; i < layer->count; i++)
		visit(&layer->items[i], context);
}

void policy_each_value(const struct policy *policy,
		       void (*visit)(const struct assignment *item, void *context), void *context)
{
	layer_each(&policy->defaults, visit, context);
	for (size_t i = 0; i < policy->profile_count; i++)
		layer_each(&policy->profiles[i]->settings, visit, context);
	for (size_t i = 0; i < policy->rule_count; i++) {
		layer_each(&policy->rules[i].settings, visit, context);
		layer_each(&policy->rules[i].added, visit, context);
	}
}

const char *policy_runtime_dir(const struct policy *policy)
{
	return policy->runtime_dir ? policy->runtime_dir : DEFAULT_RUNTIME_DIR;
}

const char *policy_state_dir(const struct policy *policy)
{
	return policy->state_dir ? policy->state_dir : DEFAULT_STATE_DIR;
}

static void layer_free(struct layer *layer)
{
	for (size_t i = 0; i < layer->count; i++)
		value_reset(layer->items[i].id, &layer->items[i].value);
	free(layer->items);
}

static void rule_free(struct rule *rule)
{
	strings_free(rule->users, rule->user_count);
	free(rule->groups);
	free(rule->source);
	free(rule->profile_name);
	free(rule->profile_source);
	layer_free(&rule->settings);
	layer_free(&rule->added);
}

static void profile_free(struct profile *profile)
{
	layer_free(&profile->settings);
	free(profile->name);
	free(profile->source);
	free(profile);
}

static void group_free(void *group)
{
	free(((struct named_group *)group)->name);
	free(((struct named_group *)group)->members);
	free(group);
}

void policy_free(struct policy *policy)
{
	if (!policy)
		return;
	for (size_t i = 0; i < policy->rule_count; i++)
		rule_free(&policy->rules[i]);
	for (size_t i = 0; i < policy->profile_count; i++)
		profile_free(policy->profiles[i]);
	tdestroy(policy->profile_tree, keep_item);
	tdestroy(policy->group_tree, group_free);
	strings_free(policy->files, policy->file_count);
	layer_free(&policy->defaults);
	free(policy->rules);
	free(policy->profiles);
	free(policy->unreadable);
	free(policy->runtime_dir);
	free(policy->state_dir);
	free(policy);
}
