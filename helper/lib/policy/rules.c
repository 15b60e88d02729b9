/* A policy once it is read: looking things up in it, and freeing it. */
#include "lib/policy/rules.h"

#include <search.h>

#include "lib/base/array.h"
#include "lib/spec/suggest.h"
#include "lib/spec/table.h"

#define MAX_SUGGESTED 200

struct policy *policy_new(void)
{
	AUTO_FREE struct policy *policy = calloc(1, sizeof(*policy));

	if (!policy || !(policy->nss = calloc(1, sizeof(*policy->nss))))
		return NULL;
	policy->history = DEFAULT_HISTORY;
	return take_ptr(policy);
}

const struct profile *catalog_get(const struct catalog *catalog, const char *name)
{
	struct profile **found = tfind(&name, &catalog->tree, compare_named);

	return found ? *found : NULL;
}

const struct profile *catalog_find(const struct catalog *catalog, const char *kind,
				   const char *name, struct error *err)
{
	const struct profile *found = catalog_get(catalog, name);
	struct suggestion suggestion = { .typed = name };

	if (found)
		return found;
	for (size_t i = 0; i < MIN(catalog->count, MAX_SUGGESTED); i++)
		suggest_offer(&suggestion, catalog->items[i]->name);
	error_format(err, 0, "unknown %s \"%.64s\"%s", kind, name, suggestion.hint);
	return NULL;
}

static void profile_free(struct profile *profile)
{
	layer_free(&profile->settings);
	free(profile->name);
	free(profile->source);
	free(profile);
}

struct profile *catalog_add(struct catalog *catalog, const char *name, const char *source)
{
	struct profile *profile = NULL;

	if (array_grow(&catalog->items, catalog->count, sizeof(struct profile *)))
		profile = calloc(1, sizeof(*profile));
	if (!profile)
		return NULL;
	profile->name = strdup(name);
	profile->source = strdup(source);
	if (!profile->name || !profile->source ||
	    !tsearch(profile, &catalog->tree, compare_named)) {
		profile_free(profile);
		return NULL;
	}
	return catalog->items[catalog->count++] = profile;
}

struct named_group *policy_name_group(struct policy *policy, const char *name)
{
	struct named_group **known = tfind(&name, &policy->group_tree, compare_named);
	AUTO_FREE struct named_group *group = NULL;

	if (known)
		return *known;
	group = calloc(1, sizeof(*group));
	if (!group)
		return NULL;
	group->name = strdup(name);
	if (!group->name || !tsearch(group, &policy->group_tree, compare_named)) {
		free(group->name);
		return NULL;
	}
	policy->group_count++;
	return take_ptr(group);
}

int rule_add_group(struct policy *policy, struct rule *rule, const char *name, struct error *err)
{
	struct named_group *group = policy_name_group(policy, name);

	if (!group || !array_grow(&rule->groups, rule->group_count, sizeof(struct named_group *)))
		return fail_memory(err);
	rule->groups[rule->group_count++] = group;
	return 0;
}

void pool_caps(const struct profile *pool, int64_t of[SET_COUNT])
{
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		const struct setting_value *value = layer_find(&pool->settings, id);

		of[id] = value ? value->number : SETTING_OFF;
	}
}

const struct setting_value *rule_find(const struct rule *rule, enum setting_id id)
{
	const struct setting_value *own = layer_find(&rule->settings, id);

	return own || !rule->profile ? own : layer_find(&rule->profile->settings, id);
}

int rule_switch(const struct rule *rule, enum setting_id id)
{
	const struct setting_value *value = rule_find(rule, id);

	return value ? (int)value->number : NOT_GIVEN;
}

bool policy_switch(const struct policy *policy, enum setting_id id)
{
	const struct setting_value *value = layer_find(&policy->defaults, id);

	return value ? value->number : setting_info(id)->initial;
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
	for (size_t i = 0; i < policy->profiles.count; i++)
		if (policy->profiles.items[i]->users != OTHER_HOSTS)
			layer_each(&policy->profiles.items[i]->settings, visit, context);
	for (size_t i = 0; i < policy->rule_count; i++) {
		layer_each(&policy->rules[i].settings, visit, context);
		layer_each(&policy->rules[i].added, visit, context);
	}
}

const char *policy_runtime_dir(const struct policy *policy)
{
	return policy && policy->runtime_dir ? policy->runtime_dir : DEFAULT_RUNTIME_DIR;
}

const char *policy_state_dir(const struct policy *policy)
{
	return policy && policy->state_dir ? policy->state_dir : DEFAULT_STATE_DIR;
}

int64_t policy_history(const struct policy *policy)
{
	return policy->history;
}

static void rule_free(struct rule *rule)
{
	strings_free(rule->users, rule->user_count);
	strings_free(rule->prefixes, rule->prefix_count);
	strings_free(rule->hosts, rule->host_count);
	free(rule->groups);
	free(rule->uids);
	free(rule->source);
	free(rule->profile_name);
	free(rule->profile_source);
	layer_free(&rule->settings);
	layer_free(&rule->added);
	layer_free(&rule->at_least);
}

static void catalog_free(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->count; i++)
		profile_free(catalog->items[i]);
	tdestroy(catalog->tree, keep_item);
	free(catalog->items);
}

static void group_free(void *group)
{
	free(((struct named_group *)group)->name);
	free(((struct named_group *)group)->members);
	free(group);
}

static void free_one(struct policy *policy)
{
	if (!policy)
		return;
	for (size_t i = 0; i < policy->rule_count; i++)
		rule_free(&policy->rules[i]);
	catalog_free(&policy->profiles);
	catalog_free(&policy->pools);
	tdestroy(policy->nss->tree, free);
	uids_memo_free(&policy->nss->managers);
	free(policy->nss);
	tdestroy(policy->group_tree, group_free);
	strings_free(policy->files, policy->file_count);
	layer_free(&policy->defaults);
	free(policy->rules);
	free(policy->unreadable);
	free(policy->runtime_dir);
	free(policy->state_dir);
	free(policy);
}

void policy_free(struct policy *policy)
{
	free_one(policy ? policy->pending : NULL);
	free_one(policy ? policy->elsewhere : NULL);
	free_one(policy);
}
