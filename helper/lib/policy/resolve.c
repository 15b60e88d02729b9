/* Decides which rules match an account, and lays their settings over each other. */
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/policy/rules.h"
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

/* The first group of the rule that has to resolve and does not, or NULL. */
static const struct named_group *missing_group(const struct rule *rule)
{
	for (size_t i = 0; !rule->missing_ok && i < rule->group_count; i++)
		if (!group_resolves(rule->groups[i]))
			return rule->groups[i];
	return NULL;
}

/* The rule's rank at that moment. Notes in spec->timing when it starts and ends. */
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
	if (rank == RANK_NONE && !missing_group(rule))
		return RANK_NONE;
	next = schedule_next(&rule->schedule, when);
	if (next && (!timing->next_change || next < timing->next_change))
		timing->next_change = next;
	return schedule_covers(&rule->schedule, when) ? rank : RANK_NONE;
}

static int note_final(struct spec_timing *timing, const struct rule *rule, int64_t when,
		      struct error *err)
{
	int64_t since = schedule_since(&rule->schedule, when);

	timing->final_timed |=
		rule->schedule.from || rule->schedule.until || rule->schedule.span_count;
	if (since < timing->final_since)
		return 0;
	timing->final_since = since;
	free(timing->final_rule);
	timing->final_rule = strdup(rule->source);
	return timing->final_rule ? 0 : fail_memory(err);
}

static bool is_spared(const struct spec *spec)
{
	return spec_number(spec, SET_EXEMPT) || !spec_number(spec, SET_ENFORCE);
}

/*
 * Returns 1 if any rule matched. *broadly is false if a rule that names the account, or one of its
 * groups, is what makes it exempt or only watched.
 */
static int apply_rules(const struct policy *policy, struct spec *spec, int64_t when, bool *broadly,
		       struct error *err)
{
	AUTO_FREE enum rank *ranks = calloc(policy->rule_count + 1, sizeof(*ranks));
	bool matched = false, final, own_exempt = false, own_enforce = false;

	if (!ranks)
		return fail_memory(err);
	free(spec->timing.final_rule);
	spec->timing = (struct spec_timing){ 0 };
	policy->nss->failure.text[0] = '\0';
	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];

		ranks[i] = rank_in_time(policy, rule, spec, when);
		matched |= ranks[i] != RANK_NONE;
		if (ranks[i] != RANK_NONE && rule->final &&
		    note_final(&spec->timing, rule, when, err) < 0)
			return -1;
	}
	if (!matched)
		return 0;
	final = spec->timing.final_rule;
	if (layer_apply(&spec->settings, &policy->defaults, value_replace, NULL, err) < 0)
		return -1;
	for (enum rank rank = RANK_EVERYONE; rank <= RANK_USER; rank++) {
		for (size_t i = 0; i < policy->rule_count; i++) {
			const struct rule *rule = &policy->rules[i];

			if (ranks[i] != rank || rule->final != final)
				continue;
			if (apply_match(policy, rule, spec, err) < 0)
				return -1;
			own_exempt |= rank > RANK_EVERYONE && rule_find(rule, SET_EXEMPT);
			own_enforce |= rank > RANK_EVERYONE && rule_find(rule, SET_ENFORCE);
		}
	}
	*broadly = !(own_exempt && spec_number(spec, SET_EXEMPT)) &&
		   !(own_enforce && !spec_number(spec, SET_ENFORCE));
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
 * When a directory service is down, its groups do not resolve and accounts seem to be in none of
 * them. Any account might be a member, so only one that would be exempt even then is let in.
 */
static int check_groups(const struct policy *policy, const struct spec *spec, int64_t when,
			struct error *err)
{
	const char *failure = policy->nss->failure.text;

	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];
		const struct named_group *group;

		if (schedule_has_ended(&rule->schedule, when) ||
		    (spec_number(spec, SET_EXEMPT) &&
		     !could_end_exemption(rule, spec->timing.final_rule)))
			continue;
		group = missing_group(rule);
		if (group && schedule_covers(&rule->schedule, when))
			return fail(err, MISSING_GROUP, rule->source, group->name);
		if (rule->prefix_count && !rule->missing_ok && *failure &&
		    schedule_covers(&rule->schedule, when))
			return fail(err, "%s: %s", rule->source, failure);
	}
	return 0;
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
static int check_pending(const struct policy *pending, const struct spec *spec, bool matched,
			 bool broadly, struct error *err)
{
	bool spared = matched && is_spared(spec);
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
		if (rank != RANK_NONE &&
		    ((rule->refuses & standing) || (spared && (broadly || rank > RANK_EVERYONE))))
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
	bool broadly = false;
	int matched;

	if (spec->account.uid == 0)
		return VERDICT_EXEMPT;
	if (check_whole(policy, err) < 0 || set_top_level(policy, spec, err) < 0)
		return VERDICT_ERROR;
	matched = apply_rules(policy, spec, when, &broadly, err);
	if (matched < 0 || check_pending(policy->pending, spec, matched, broadly, err) < 0)
		return VERDICT_ERROR;
	/* The system's own jobs go on while a directory is down. */
	if (matched == 0 && spec->account.uid < policy->uid_min)
		return VERDICT_UNMATCHED;
	if (check_groups(policy, spec, when, err) < 0)
		return VERDICT_ERROR;
	if (!matched)
		return VERDICT_UNMATCHED;
	if (spec_number(spec, SET_EXEMPT))
		return VERDICT_EXEMPT;
	return policy_choose_pool(policy, spec, err) < 0 ? VERDICT_ERROR : VERDICT_CONFINED;
}

enum verdict policy_decide(const struct policy *policy, struct spec *spec, struct error *err)
{
	return decide(policy, spec, clock_read(CLOCK_REALTIME) / SECOND, err);
}

enum verdict policy_resolve_at(const struct policy *policy, struct spec *spec, int64_t unix_time,
			       struct error *err)
{
	enum verdict verdict = decide(policy, spec, unix_time, err);

	return verdict == VERDICT_CONFINED && spec_finish(spec, err) < 0 ? VERDICT_ERROR : verdict;
}

enum verdict policy_resolve(const struct policy *policy, struct spec *spec, struct error *err)
{
	/* time() lags by a tick, so a timer set for a rule's start could find it not yet begun. */
	return policy_resolve_at(policy, spec, clock_read(CLOCK_REALTIME) / SECOND, err);
}

int policy_apply_rule(const struct policy *policy, const struct rule *rule,
		      struct settings *settings, struct error *err)
{
	if (layer_apply(settings, &policy->defaults, value_replace, NULL, err) < 0 ||
	    apply_rule(settings, rule, NULL, err) < 0)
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
	/* These two are about logins. */
	value_reset(SET_EXEMPT, &spec->settings.values[SET_EXEMPT]);
	value_reset(SET_DENY_LOGIN, &spec->settings.values[SET_DENY_LOGIN]);
	return policy_choose_pool(policy, spec, err);
}
