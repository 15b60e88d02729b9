/* Two rules that name an account equally closely, and give it different values of one setting. */
#include "cli/check/parts.h"
#include "cli/common/show.h"

static bool overlap(const struct schedule *a, const struct schedule *b)
{
	return !schedule_has_ended(a, b->from) && !schedule_has_ended(b, a->from);
}

/* Whether the account loses something by the later value. */
static bool takes_away(const struct assignment *item, const struct setting_value *later)
{
	if (setting_is_limit(item->id))
		return value_is_lower(item->id, later->number, item->value.number);
	for (size_t i = 0; item->value.strings && i < item->value.count; i++)
		if (!value_lists(later, item->value.strings[i]))
			return true;
	return item->value.range_count;
}

/* Whether the rule's at_least makes the order of the two values unimportant. */
static bool settles(const struct rule *rule, const struct assignment *item, int64_t other)
{
	const struct setting_value *least = layer_find(&rule->at_least, item->id);

	return least && !value_is_lower(item->id, least->number, item->value.number) &&
	       !value_is_lower(item->id, least->number, other);
}

/* The caller frees it. NULL if there is no memory. */
static char *show(enum setting_id id, const struct setting_value *value)
{
	struct settings settings;
	struct error ignored;
	char *text = NULL;

	settings_init(&settings);
	if (value_replace(id, &settings.values[id], value, &ignored) == 0 &&
	    value_settle(id, &settings.values[id], &ignored) == 0)
		text = show_value(&settings, id);
	settings_free(&settings);
	return text;
}

static void report(struct check *check, enum level level, const struct rule *rule,
		   const struct assignment *item, const struct rule *later)
{
	const struct setting_value *wins = rule_find(later, item->id);
	AUTO_FREE char *lost = show(item->id, &item->value);
	AUTO_FREE char *won = show(item->id, wins);
	const char *name = setting_name(item->id);
	char first[PATH_MAX] = "", second[PATH_MAX] = "";
	struct finding *finding;

	if (strcmp(item->value.source, rule->source) != 0)
		text_format(first, sizeof(first), " at %s", item->value.source);
	if (strcmp(wins->source, later->source) != 0)
		text_format(second, sizeof(second), " at %s", wins->source);
	finding =
		add_finding(check, level,
			    "the rules at %s and %s disagree: the first gives %s %.200s%s, and the "
			    "second, which wins, %.200s%s",
			    rule->source, later->source, name, lost ? lost : "?", first,
			    won ? won : "?", second);
	if (setting_is_limit(item->id) && item->id != SET_NICE)
		finding_fix(finding, "for the higher to count in any order, repeat it in at_least "
				     "= { } in its rule");
	else if (setting_is_list(item->id))
		finding_fix(finding,
			    "for both to count, move the second into add = { } in its rule");
}

void check_disagreement(struct check *check, const struct rule *rule, const struct assignment *item,
			const struct rule *later)
{
	const struct setting_value *wins = rule_find(later, item->id);
	bool harms = takes_away(item, wins);
	/* That is how a profile is adjusted, and what a rule for a time is for. */
	bool meant =
		(rule->profile && layer_find(&rule->profile->settings, item->id) == &item->value &&
		 layer_find(&later->settings, item->id)) ||
		(rule_is_timed(later) && (!rule_is_timed(rule) || later->schedule.span_count));

	if (overlap(&rule->schedule, &later->schedule) && (harms || !meant) &&
	    !settles(rule, item, wins->number) && !settles(later, item, wins->number))
		report(check, harms && !meant ? LEVEL_WARNING : LEVEL_NOTE, rule, item, later);
}
