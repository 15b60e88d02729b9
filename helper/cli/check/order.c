/*
 * Settings that are lost through the order of the rules, or to a final rule. To yield to a rule
 * that names accounts more closely, or to one that lasts for a time, is what general rules are for.
 */
#include <time.h>

#include "cli/check/parts.h"
#include "lib/base/array.h"
#include "lib/spec/value.h"

#define LIST_SIZE 400

struct rule_fate {
	enum rank rank; /* for the present account */
	bool matched, escapes_final;
	const struct rule *masked_by;
	bool counts[SET_COUNT];
	const struct rule **lost_to; /* for each setting; NULL until one is lost */
};

/* For each setting, the last rule so far that replaces it. */
struct winners {
	const struct rule *of[SET_COUNT];
	const struct rule *last[SET_COUNT]; /* in the present step, even if only for a time */
};

int order_begin(struct order *order, struct check *check, struct error *err)
{
	*order = (struct order){ check,
				 calloc(check->policy->rule_count + 1, sizeof(*order->fates)) };
	return order->fates ? 0 : fail_memory(err);
}

static struct rule_fate *fate_of(const struct order *order, const struct rule *rule)
{
	return &order->fates[rule - order->check->policy->rules];
}

static bool is_permanent(const struct rule *rule)
{
	return !rule->schedule.until && !rule->schedule.span_count &&
	       rule->schedule.from <= time(NULL);
}

static bool same_value(const struct setting_value *a, const struct setting_value *b)
{
	if (a->number != b->number || a->count != b->count || a->range_count != b->range_count ||
	    !a->text != !b->text || (a->text && strcmp(a->text, b->text) != 0) ||
	    (a->ranges && memcmp(a->ranges, b->ranges, a->range_count * sizeof(*a->ranges)) != 0))
		return false;
	if (a == b || a->rules)
		return a == b;
	for (size_t i = 0; i < a->count; i++)
		if (a->strings ? strcmp(a->strings[i], b->strings[i]) != 0
			       : a->numbers[i] != b->numbers[i])
			return false;
	return true;
}

static void judge(struct order *order, const struct rule *rule, const struct assignment *item,
		  const struct rule *winner)
{
	struct rule_fate *fate = fate_of(order, rule);

	if (!winner || winner == rule || fate_of(order, winner)->rank != fate->rank ||
	    same_value(&item->value, rule_find(winner, item->id))) {
		fate->counts[item->id] = true;
		return;
	}
	if (!fate->lost_to)
		fate->lost_to = calloc(SET_COUNT, sizeof(struct rule *));
	if (fate->lost_to)
		fate->lost_to[item->id] = winner;
}

static void judge_layer(struct order *order, const struct rule *rule, const struct layer *layer,
			struct winners *winners)
{
	for (size_t i = 0; i < layer->count; i++) {
		const struct rule **winner = &winners->of[layer->items[i].id];
		const struct rule **last = &winners->last[layer->items[i].id];

		judge(order, rule, &layer->items[i], *winner);
		if (*last && *last != rule &&
		    fate_of(order, *last)->rank == fate_of(order, rule)->rank &&
		    (layer == &rule->added ||
		     rule_find(rule, layer->items[i].id) == &layer->items[i].value) &&
		    !same_value(&layer->items[i].value, rule_find(*last, layer->items[i].id)))
			check_disagreement(order->check, rule, &layer->items[i], *last);
		if (layer != &rule->added &&
		    (!*last || fate_of(order, *last)->rank != fate_of(order, rule)->rank ||
		     (!is_permanent(*last) && is_permanent(rule))))
			*last = rule;
		if (!*winner && layer != &rule->added && is_permanent(rule))
			*winner = rule;
	}
}

/* Goes through the account's final rules, or its others, from the last to apply to the first. */
static void judge_rules(struct order *order, bool final, struct winners *winners)
{
	const struct policy *policy = order->check->policy;

	for (enum rank rank = RANK_USER; rank > RANK_NONE; rank--) {
		for (size_t i = policy->rule_count; i-- > 0;) {
			const struct rule *rule = &policy->rules[i];

			if (order->fates[i].rank != rank || rule->final != final)
				continue;
			judge_layer(order, rule, &rule->added, winners);
			judge_layer(order, rule, &rule->settings, winners);
			if (rule->profile)
				judge_layer(order, rule, &rule->profile->settings, winners);
		}
	}
}

/* The caps that are off unless a rule sets them. max_disk goes with a workdir. */
static bool is_cap(enum setting_id id)
{
	return strcmp(setting_name(id), "pool") == 0 ||
	       (strncmp(setting_name(id), "max_", strlen("max_")) == 0 && id != SET_MAX_DISK &&
		setting_info(id)->type != TYPE_DURATION &&
		setting_info(id)->initial == SETTING_OFF);
}

/* `usual` gives the caps without the rule. Those that `kept` marks, another final rule sets. */
static void report_lifted(struct check *check, const struct rule *rule, const struct winners *usual,
			  const bool kept[SET_COUNT])
{
	char names[LIST_SIZE] = "", settings[LIST_SIZE] = "";

	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		const struct setting_value *value =
			usual->of[id] && is_cap(id) ? rule_find(usual->of[id], id) : NULL;

		if (!value || kept[id] || layer_find(&check->policy->defaults, id) ||
		    (setting_is_limit(id) ? value->number == SETTING_OFF : !value->text))
			continue;
		text_append(settings, sizeof(settings), " %s = \"%s\";", setting_name(id),
			    value->text ? value->text : value_number_text(id, value->number).text);
		add_to_list(names, "%s", setting_name(id));
	}
	if (names[0])
		finding_fix(add_warning(check,
					"%s: a final rule stands alone, so this one lifts the %s "
					"that other rules set",
					rule->source, names),
			    "repeat in this rule:%s", settings);
}

static bool confines(const struct rule *rule)
{
	return rule_switch(rule, SET_EXEMPT) != 1 && !rule_find(rule, SET_DENY_LOGIN);
}

/* Returns a final rule that always matches the account, or NULL. */
static const struct rule *judge_finals(struct order *order, const struct winners *usual)
{
	const struct policy *policy = order->check->policy;
	const struct rule *widest = NULL, *permanent = NULL;
	bool kept[SET_COUNT] = { false };

	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];

		if (!rule->final || order->fates[i].rank == RANK_NONE)
			continue;
		for (enum setting_id id = 0; id < SET_COUNT; id++)
			kept[id] |= rule_find(rule, id) != NULL;
		if (confines(rule) &&
		    (!widest || order->fates[i].rank < fate_of(order, widest)->rank))
			widest = rule;
		if (is_permanent(rule))
			permanent = rule;
	}
	if (widest)
		report_lifted(order->check, widest, usual, kept);
	return permanent;
}

void order_try(struct order *order, const struct account *account)
{
	const struct policy *policy = order->check->policy;
	struct winners usual = { 0 }, finals = { 0 };
	const struct rule *mask;
	int64_t now = time(NULL);

	for (size_t i = 0; i < policy->rule_count; i++)
		order->fates[i].rank = schedule_has_ended(&policy->rules[i].schedule, now)
					       ? RANK_NONE
					       : rule_rank(policy, &policy->rules[i], account);
	judge_rules(order, false, &usual);
	judge_rules(order, true, &finals);
	mask = judge_finals(order, &usual);
	for (size_t i = 0; i < policy->rule_count; i++) {
		struct rule_fate *fate = &order->fates[i];

		fate->matched |= fate->rank != RANK_NONE;
		if (mask && fate->rank == RANK_USER && !policy->rules[i].final)
			fate->masked_by = mask;
		else if (fate->rank != RANK_NONE)
			fate->escapes_final = true;
	}
}

/* One finding for each rule that overrides this one. */
static void report_lost(struct check *check, const struct rule *rule, struct rule_fate *fate)
{
	for (enum setting_id first = 0; fate->lost_to && first < SET_COUNT; first++) {
		const struct rule *winner = fate->lost_to[first];
		char names[LIST_SIZE] = "";

		for (enum setting_id id = first; winner && id < SET_COUNT; id++) {
			if (fate->lost_to[id] != winner)
				continue;
			if (!fate->counts[id])
				add_to_list(names, "%s", setting_name(id));
			fate->lost_to[id] = NULL;
		}
		if (names[0])
			finding_fix(add_warning(check,
						"%s: this rule's %s takes effect for nobody: the "
						"later rule at %s overrides it",
						rule->source, names, winner->source),
				    "move this rule after that one; drop-ins are read in the order "
				    "of their names");
	}
}

/* An exam's group is empty until the day, so it is held against any rule that caps memory. */
static void report_unmatched_final(struct check *check, const struct rule *rule,
				   const struct winners *usual)
{
	bool kept[SET_COUNT] = { [SET_MAX_MEMORY] = rule_find(rule, SET_MAX_MEMORY) != NULL };

	if (confines(rule) && !rule->user_count && !schedule_has_ended(&rule->schedule, time(NULL)))
		report_lifted(check, rule, usual, kept);
}

void order_end(struct order *order)
{
	struct check *check = order->check;
	const struct policy *policy = check->policy;
	struct winners usual = { 0 };

	for (size_t i = 0; i < policy->rule_count && !usual.of[SET_MAX_MEMORY]; i++)
		if (!policy->rules[i].final && rule_find(&policy->rules[i], SET_MAX_MEMORY))
			usual.of[SET_MAX_MEMORY] = &policy->rules[i];
	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];
		struct rule_fate *fate = &order->fates[i];

		if (fate->masked_by && !fate->escapes_final)
			finding_fix(add_warning(check,
						"%s: this rule takes effect for nobody: the final "
						"rule at %s sets it aside",
						rule->source, fate->masked_by->source),
				    "give this rule final = true too, or take it out");
		else
			report_lost(check, rule, fate);
		if (rule->final && !fate->matched)
			report_unmatched_final(check, rule, &usual);
		free(fate->lost_to);
	}
	free(take_ptr(order->fates));
}
