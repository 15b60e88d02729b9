/* Finds the rules that match an account, and lays their settings over each other. */
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/policy/lapse.h"
#include "lib/spec/value.h"

static bool names_by_uid(const struct policy *policy, const struct rule *rule, uid_t uid)
{
	for (size_t i = 0; i < rule->uid_count; i++)
		if (uid >= rule->uids[i].first && uid <= rule->uids[i].last)
			return true;
	return rule->everyone && uid >= policy->uid_min;
}

enum rank rule_rank(const struct policy *policy, const struct rule *rule,
		    const struct account *account)
{
	for (size_t i = 0; i < rule->user_count; i++)
		if (strcmp(rule->users[i], account->name) == 0)
			return RANK_USER;
	for (size_t i = 0; i < rule->group_count; i++)
		if (group_includes(rule->groups[i], account))
			return RANK_GROUP;
	for (size_t i = 0; rule->prefix_count && i < account->group_count; i++)
		if (group_by_wildcard(policy, rule, account, i))
			return RANK_GROUP;
	return names_by_uid(policy, rule, account->uid) ? RANK_EVERYONE : RANK_NONE;
}

static int find_matched_groups(const struct policy *policy, const struct rule *rule,
			       const struct account *account, struct group_list *groups,
			       struct error *err)
{
	for (size_t i = 0; i < rule->group_count; i++)
		if (group_includes(rule->groups[i], account) &&
		    strings_add(&groups->names, &groups->count, rule->groups[i]->name, err) < 0)
			return -1;
	for (size_t i = 0; i < account->group_count; i++) {
		const char *name = group_by_wildcard(policy, rule, account, i);

		if (name && strings_add(&groups->names, &groups->count, name, err) < 0)
			return -1;
	}
	return 0;
}

static int apply_rule(struct settings *settings, const struct rule *rule,
		      const struct group_list *groups, struct error *err)
{
	if (rule->profile &&
	    layer_apply(settings, &rule->profile->settings, value_replace, groups, err) < 0)
		return -1;
	if (layer_apply(settings, &rule->settings, value_replace, groups, err) < 0)
		return -1;
	return layer_apply(settings, &rule->added, value_append, groups, err);
}

static int apply_match(const struct policy *policy, const struct rule *rule, struct spec *spec,
		       struct error *err)
{
	struct group_list groups = { 0 };
	int result = find_matched_groups(policy, rule, &spec->account, &groups, err);

	if (result == 0)
		result = apply_rule(&spec->settings, rule, &groups, err);
	strings_free(groups.names, groups.count);
	return result;
}

/* The name of the rule's first group that has to resolve and does not, or NULL. */
static const char *missing_group(const struct rule *rule, const struct account *account)
{
	for (size_t i = 0; i < rule->group_count; i++)
		if (lapse_refuses(rule, rule->groups[i], account))
			return rule->groups[i]->name;
	return NULL;
}

/* The rule's rank, unless it has ended. Notes in spec->timing when it starts and ends. */
static enum rank rank_in_time(const struct policy *policy, const struct rule *rule,
			      struct spec *spec, int64_t when)
{
	struct spec_timing *timing = &spec->timing;
	enum rank rank;
	int64_t next;

	if (schedule_has_ended(&rule->schedule, when))
		return RANK_NONE;
	rank = rule_rank(policy, rule, &spec->account);
	/* A directory that is down must not hide the start of an exam. */
	if (rank == RANK_NONE && !missing_group(rule, &spec->account))
		return RANK_NONE;
	next = schedule_next(&rule->schedule, when);
	if (next && (!timing->next_change || next < timing->next_change))
		timing->next_change = next;
	return rank;
}

static int note_final(struct spec_timing *timing, const struct rule *rule, int64_t when,
		      struct error *err)
{
	int64_t since = schedule_since(&rule->schedule, when);

	timing->final_timed |= rule_is_timed(rule);
	if (since < timing->final_since)
		return 0;
	timing->final_since = since;
	free(timing->final_rule);
	timing->final_rule = strdup(rule->source);
	return timing->final_rule ? 0 : fail_memory(err);
}

/* True if it cannot be told which of the account's groups the rule's wildcards match. */
static bool wildcards_fail(const struct policy *policy, const struct rule *rule,
			   const struct account *account)
{
	if (!rule->prefix_count || rule->missing_ok)
		return false;
	for (size_t i = 0; i < account->group_count && !policy->nss->failure.text[0]; i++)
		(void)group_name(policy, account->groups[i]);
	return policy->nss->failure.text[0];
}

/* Returns how many there are, at most two for a rule. Fills in spec->timing. */
static ssize_t find_matches(const struct policy *policy, struct spec *spec, int64_t when,
			    struct rule_match *matches, struct error *err)
{
	ssize_t count = 0;

	free(spec->timing.final_rule);
	spec->timing = (struct spec_timing){ 0 };
	policy->nss->failure.text[0] = '\0';
	for (uint32_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];
		struct rule_match match = { .rule = i,
					    .rank = rank_in_time(policy, rule, spec, when),
					    .final = rule->final,
					    .exempt = rule_switch(rule, SET_EXEMPT),
					    .enforce = rule_switch(rule, SET_ENFORCE) };

		if (!schedule_covers(&rule->schedule, when))
			continue;
		if (match.rank != RANK_NONE) {
			matches[count++] = match;
			if (rule->final && note_final(&spec->timing, rule, when, err) < 0)
				return -1;
		}
		match.rank = RANK_NONE;
		match.missing_group = missing_group(rule, &spec->account);
		if (match.missing_group || wildcards_fail(policy, rule, &spec->account))
			matches[count++] = match;
	}
	return count;
}

/* The rules that count for an account: its final ones, or else the others. */
struct counted {
	const struct policy *policy;
	const struct rule_match *matches;
	size_t count;
	const struct judgement *judgement;
};

/* The rule of a match, if it counts and applies in that step. */
static const struct rule *rule_in_step(const struct counted *all, size_t i, enum rank step)
{
	const struct rule_match *match = &all->matches[i];

	return match->rank == step && match->final == all->judgement->final
		       ? &all->policy->rules[match->rule]
		       : NULL;
}

static int apply_step(const struct counted *all, enum rank step, struct spec *spec,
		      struct error *err)
{
	const struct rule *rule;

	/* An exempt account uses no path, so a %g that cannot be filled is no error. */
	for (size_t i = 0; i < all->count; i++)
		if ((rule = rule_in_step(all, i, step)) &&
		    (all->judgement->exempt.value ? apply_rule(&spec->settings, rule, NULL, err)
						  : apply_match(all->policy, rule, spec, err)) < 0)
			return -1;
	for (size_t i = 0; i < all->count; i++)
		if ((rule = rule_in_step(all, i, step)) &&
		    layer_apply(&spec->settings, &rule->at_least, value_raise, NULL, err) < 0)
			return -1;
	return 0;
}

/* Only after the last step is it known whether fs_base brings a private_tmp to be raised. */
static int raise_implied_tmp(const struct counted *all, struct settings *settings,
			     struct error *err)
{
	for (size_t i = 0; i < all->count; i++) {
		const struct rule *rule =
			rule_in_step(all, i, MAX(all->matches[i].rank, RANK_EVERYONE));
		const struct setting_value *least =
			rule ? layer_find(&rule->at_least, SET_PRIVATE_TMP) : NULL;

		if (least && (settings_add_implied_tmp(settings, err) < 0 ||
			      value_raise(SET_PRIVATE_TMP, &settings->values[SET_PRIVATE_TMP],
					  least, err) < 0))
			return -1;
	}
	return 0;
}

static int apply_matches(const struct counted *all, struct spec *spec, struct error *err)
{
	if (layer_apply(&spec->settings, &all->policy->defaults, value_replace, NULL, err) < 0)
		return -1;
	for (enum rank step = RANK_EVERYONE; step <= RANK_USER; step++)
		if (apply_step(all, step, spec, err) < 0)
			return -1;
	return spec_value(spec, SET_PRIVATE_TMP)->given
		       ? 0
		       : raise_implied_tmp(all, &spec->settings, err);
}

static int set_top_level(const struct policy *policy, struct spec *spec, struct error *err)
{
	spec->history = policy->history;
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

int policy_choose_pool(const struct policy *policy, struct spec *spec, struct error *err)
{
	const struct setting_value *chosen = spec_value(spec, SET_POOL);
	const struct profile *pool;

	free(spec->pool.name);
	pool_init(&spec->pool);
	if (!chosen->text)
		return 0;
	if (check_whole(policy, err) < 0 ||
	    !(pool = catalog_find(&policy->pools, "pool", chosen->text, err)))
		return -1;
	pool_caps(pool, spec->pool.of);
	spec->pool.name = strdup(pool->name);
	return spec->pool.name ? 0 : fail_memory(err);
}

/* A last good policy stands in only where the broken files cannot be asking for more. */
static int check_pending(const struct policy *pending, const struct spec *spec,
			 const struct judgement *judgement, struct error *err)
{
	struct winner exempt = judgement->exempt, enforce = judgement->enforce;
	bool matched = judgement->matched, spared = matched && (exempt.value || !enforce.value);
	bool spared_by_name = (exempt.value && exempt.rank > RANK_EVERYONE) ||
			      (!enforce.value && enforce.rank > RANK_EVERYONE);
	unsigned int standing = !matched ? REFUSES_UNMATCHED
				: spared ? REFUSES_SPARED
					 : REFUSES_CONFINED;

	/* A mistake in the files during an exam must not lock its candidates out. */
	if (!pending || (standing == REFUSES_CONFINED && spec->timing.final_since))
		return 0;
	for (size_t i = 0; i < pending->rule_count; i++) {
		const struct rule *rule = &pending->rules[i];
		enum rank rank = rule_rank(pending, rule, &spec->account);

		if (rule->prefix_count && pending->nss->failure.text[0])
			rank = RANK_GROUP;
		/*
		 * Any changed rule might confine an account that is exempt or only watched. But a
		 * rule for everyone cannot override one that names the account or its group.
		 */
		if (rank != RANK_NONE && ((rule->refuses & standing) ||
					  (spared && (!spared_by_name || rank > RANK_EVERYONE))))
			return fail(err,
				    "%s may be meant to %s, which the last good policy does not",
				    rule->source,
				    standing == REFUSES_CONFINED
					    ? "put this account in an exam or shut it out"
					    : "confine this account");
	}
	return 0;
}

static enum verdict decide(const struct policy *policy, struct spec *spec, int64_t when,
			   struct error *err)
{
	AUTO_FREE struct rule_match *matches = NULL;
	struct judgement judgement = { .exempt.value = policy_switch(policy, SET_EXEMPT),
				       .enforce.value = policy_switch(policy, SET_ENFORCE) };
	enum verdict verdict;
	ssize_t count;

	if (spec->account.uid == 0)
		return VERDICT_EXEMPT;
	if (check_whole(policy, err) < 0 || set_top_level(policy, spec, err) < 0)
		return VERDICT_ERROR;
	matches = calloc(2 * policy->rule_count + 1, sizeof(*matches));
	count = matches ? find_matches(policy, spec, when, matches, err) : fail_memory(err);
	if (count < 0)
		return VERDICT_ERROR;
	verdict = rules_judge(&judgement, matches, (size_t)count,
			      spec->account.uid < policy->uid_min);
	if ((judgement.matched &&
	     apply_matches(&(struct counted){ policy, matches, (size_t)count, &judgement }, spec,
			   err) < 0) ||
	    check_pending(policy->pending, spec, &judgement, err) < 0)
		return VERDICT_ERROR;
	if (judgement.unresolved)
		rule_blame(policy->rules[judgement.unresolved->rule].source,
			   judgement.unresolved->missing_group, &policy->nss->failure, err);
	if (verdict == VERDICT_CONFINED && policy_choose_pool(policy, spec, err) < 0)
		return VERDICT_ERROR;
	return verdict;
}

enum verdict policy_decide(const struct policy *policy, struct spec *spec, struct error *err)
{
	return decide(policy, spec, clock_unix(), err);
}

enum verdict policy_resolve_at(const struct policy *policy, struct spec *spec, int64_t unix_time,
			       struct error *err)
{
	enum verdict verdict = decide(policy, spec, unix_time, err);

	return verdict == VERDICT_CONFINED && spec_finish(spec, err) < 0 ? VERDICT_ERROR : verdict;
}

enum verdict policy_resolve(const struct policy *policy, struct spec *spec, struct error *err)
{
	return policy_resolve_at(policy, spec, clock_unix(), err);
}

int policy_apply_rule(const struct policy *policy, const struct rule *rule,
		      struct settings *settings, struct error *err)
{
	if (layer_apply(settings, &policy->defaults, value_replace, NULL, err) < 0 ||
	    apply_rule(settings, rule, NULL, err) < 0 ||
	    layer_apply(settings, &rule->at_least, value_raise, NULL, err) < 0)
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

	if (set_top_level(policy, spec, err) < 0)
		return -1;
	if (!profile)
		return 0;
	if (check_whole(policy, err) < 0)
		return -1;
	found = catalog_find(&policy->profiles, "profile", profile, err);
	if (!found ||
	    layer_apply(&spec->settings, &policy->defaults, value_replace, NULL, err) < 0 ||
	    layer_apply(&spec->settings, &found->settings, value_replace, &(struct group_list){ 0 },
			err) < 0)
		return -1;
	/* These are about logins. */
	value_reset(SET_EXEMPT, &spec->settings.values[SET_EXEMPT]);
	value_reset(SET_DENY_LOGIN, &spec->settings.values[SET_DENY_LOGIN]);
	value_reset(SET_LOGIN_FROM, &spec->settings.values[SET_LOGIN_FROM]);
	return policy_choose_pool(policy, spec, err);
}
