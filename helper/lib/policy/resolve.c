/* Decides which rules match an account, and lays their settings over each other. */
#include "lib/base/array.h"
#include "lib/policy/rules.h"
#include "lib/spec/value.h"

enum rank rule_rank(const struct policy *policy, const struct rule *rule,
		    const struct account *account)
{
	for (size_t i = 0; i < rule->user_count; i++)
		if (strcmp(rule->users[i], account->name) == 0)
			return RANK_USER;
	for (size_t i = 0; i < rule->group_count; i++)
		if (group_includes(rule->groups[i], account))
			return RANK_GROUP;
	return rule->everyone && account->uid >= policy->uid_min ? RANK_EVERYONE : RANK_NONE;
}

static int apply_layer(struct settings *settings, const struct layer *layer,
		       __typeof__(value_replace) *apply, struct error *err)
{
	for (size_t i = 0; i < layer->count; i++) {
		const struct assignment *item = &layer->items[i];

		if (apply(item->id, &settings->values[item->id], &item->value, err) < 0)
			return value_blame(item->id, &item->value, err);
	}
	return 0;
}

static int apply_rule(struct settings *settings, const struct rule *rule, struct error *err)
{
	if (rule->profile &&
	    apply_layer(settings, &rule->profile->settings, value_replace, err) < 0)
		return -1;
	if (apply_layer(settings, &rule->settings, value_replace, err) < 0)
		return -1;
	return apply_layer(settings, &rule->added, value_append, err);
}

/* Returns 1 if any rule matched. *final says whether a final one did. */
static int apply_rules(const struct policy *policy, struct spec *spec, bool *final,
		       struct error *err)
{
	AUTO_FREE enum rank *ranks = calloc(policy->rule_count + 1, sizeof(*ranks));
	bool matched = false;

	if (!ranks)
		return fail_memory(err);
	for (size_t i = 0; i < policy->rule_count; i++) {
		ranks[i] = rule_rank(policy, &policy->rules[i], &spec->account);
		matched |= ranks[i] != RANK_NONE;
		*final |= ranks[i] != RANK_NONE && policy->rules[i].final;
	}
	if (!matched)
		return 0;
	if (apply_layer(&spec->settings, &policy->defaults, value_replace, err) < 0)
		return -1;
	for (enum rank rank = RANK_EVERYONE; rank <= RANK_USER; rank++)
		for (size_t i = 0; i < policy->rule_count; i++)
			if (ranks[i] == rank && policy->rules[i].final == *final &&
			    apply_rule(&spec->settings, &policy->rules[i], err) < 0)
				return -1;
	return 1;
}

static bool could_end_exemption(const struct rule *rule, bool final)
{
	const struct setting_value *exempt = rule_find(rule, SET_EXEMPT);

	if (rule->final != final)
		return rule->final;
	return exempt && !exempt->number;
}

/*
 * When a directory is down, its members look like members of nothing, and the only sign is that
 * the group is gone. So anyone may be a member, and only those who would be exempt even so get in.
 */
static int check_groups(const struct policy *policy, bool exempt, bool final, struct error *err)
{
	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];

		if (rule->missing_ok || (exempt && !could_end_exemption(rule, final)))
			continue;
		for (size_t j = 0; j < rule->group_count; j++)
			if (!group_resolves(rule->groups[j]))
				return fail(err,
					    "%s: group \"%.256s\" does not resolve; correct the "
					    "name or the directory service, or give the rule "
					    "missing_ok = true",
					    rule->source, rule->groups[j]->name);
	}
	return 0;
}

static int set_folders(const struct policy *policy, struct spec *spec, struct error *err)
{
	free(spec->runtime_dir);
	free(spec->state_dir);
	spec->runtime_dir = strdup(policy_runtime_dir(policy));
	spec->state_dir = strdup(policy_state_dir(policy));
	return spec->runtime_dir && spec->state_dir ? 0 : fail_memory(err);
}

static int check_whole(const struct policy *policy, struct error *err)
{
	if (!policy->unreadable)
		return 0;
	errno = EACCES;
	return fail_errno(err, "cannot read %s", policy->unreadable);
}

enum verdict policy_decide(const struct policy *policy, struct spec *spec, struct error *err)
{
	bool final = false, exempt;
	int matched;

	if (spec->account.uid == 0)
		return VERDICT_EXEMPT;
	if (check_whole(policy, err) < 0 || set_folders(policy, spec, err) < 0)
		return VERDICT_ERROR;
	matched = apply_rules(policy, spec, &final, err);
	exempt = spec_number(spec, SET_EXEMPT);
	if (matched < 0 || check_groups(policy, exempt, final, err) < 0)
		return VERDICT_ERROR;
	if (!matched)
		return VERDICT_UNMATCHED;
	return exempt ? VERDICT_EXEMPT : VERDICT_CONFINED;
}

enum verdict policy_resolve(const struct policy *policy, struct spec *spec, struct error *err)
{
	enum verdict verdict = policy_decide(policy, spec, err);

	return verdict == VERDICT_CONFINED && spec_finish(spec, err) < 0 ? VERDICT_ERROR : verdict;
}

int policy_apply_rule(const struct policy *policy, const struct rule *rule,
		      struct settings *settings, struct error *err)
{
	if (apply_layer(settings, &policy->defaults, value_replace, err) < 0 ||
	    apply_rule(settings, rule, err) < 0)
		return -1;
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (value_settle(id, &settings->values[id], err) < 0)
			return -1;
	return 0;
}

int policy_apply_profile(const struct policy *policy, const char *profile, struct spec *spec,
			 struct error *err)
{
	const struct profile *found;

	if (set_folders(policy, spec, err) < 0)
		return -1;
	if (!profile)
		return 0;
	if (check_whole(policy, err) < 0)
		return -1;
	found = policy_find_profile(policy, profile, err);
	if (!found || apply_layer(&spec->settings, &policy->defaults, value_replace, err) < 0 ||
	    apply_layer(&spec->settings, &found->settings, value_replace, err) < 0)
		return -1;
	/* These two are about logins. */
	value_reset(SET_EXEMPT, &spec->settings.values[SET_EXEMPT]);
	value_reset(SET_DENY_LOGIN, &spec->settings.values[SET_DENY_LOGIN]);
	return 0;
}
