/* From the policy to an account's timeline. */
#include "lib/policy/make_timeline.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/policy/rules.h"
#include "lib/state/managers.h"

/* `hours` repeat each week, but for an hour that summer time skips. */
#define WHOLE_CYCLE ((int64_t)15 * 86400)
/* How far the clock can be set back, and the rules of that time still be known. */
#define LOOK_BACK ((int64_t)8 * 86400)

struct maker {
	const struct policy *policy;
	const struct account *account;
	struct timeline *timeline;
	int64_t now;
};

void timeline_lift(struct terms *terms, struct wall_digests *digests)
{
	AUTO_SPEC struct spec defaults;

	spec_init(&defaults, SPEC_LOGIN);
	terms_from_spec(terms, &defaults);
	if (digests)
		terms_wall_digests(digests, &defaults);
	terms->of[SET_MAX_PROCESSES] = SETTING_OFF;
	terms->walls = WALLS_NONE;
}

static int begin(struct maker *m, struct error *err)
{
	if (m->timeline)
		return 0;
	m->timeline = malloc(sizeof(*m->timeline));
	if (!m->timeline)
		return fail_memory(err);
	m->timeline->rule_count = m->timeline->phase_count = 0;
	return 0;
}

/* A full timeline drops the rules that have ended, then those that start last. */
static int64_t remoteness(const struct schedule *when, int64_t now)
{
	return schedule_has_ended(when, now) ? INT64_MAX : MAX(when->from, now);
}

static void add_rule(struct maker *m, const struct rule *rule)
{
	struct timeline *timeline = m->timeline;
	struct timed_rule *slot = &timeline->rules[0];

	if (timeline->rule_count < TIMELINE_MAX_RULES) {
		slot = &timeline->rules[timeline->rule_count++];
	} else {
		for (size_t i = 1; i < TIMELINE_MAX_RULES; i++)
			if (remoteness(&timeline->rules[i].when, m->now) >
			    remoteness(&slot->when, m->now))
				slot = &timeline->rules[i];
		if (remoteness(&rule->schedule, m->now) >= remoteness(&slot->when, m->now))
			return;
	}
	slot->when = rule->schedule;
	slot->ends_earlier_work = rule->final && (slot->when.from || slot->when.span_count);
}

static int add_rules(struct maker *m, struct error *err)
{
	for (size_t i = 0; i < m->policy->rule_count; i++) {
		const struct rule *rule = &m->policy->rules[i];
		const struct schedule *when = &rule->schedule;

		/* Skip a rule that has held since before LOOK_BACK, or that ended before it. */
		if ((when->from < m->now - LOOK_BACK && !when->until && !when->span_count &&
		     !(when->from && rule->final)) ||
		    schedule_has_ended(when, m->now - LOOK_BACK) ||
		    rule_rank(m->policy, rule, m->account) == RANK_NONE)
			continue;
		if (begin(m, err) < 0)
			return -1;
		add_rule(m, rule);
	}
	return 0;
}

static int add_phase(struct maker *m, uint32_t rules, enum verdict verdict, const struct spec *spec,
		     struct error *err)
{
	struct phase *phase = &m->timeline->phases[m->timeline->phase_count++];
	ssize_t managers =
		verdict == VERDICT_CONFINED
			? managers_find(&m->policy->nss->managers, spec_value(spec, SET_MANAGERS),
					spec->account.uid, phase->managers, err)
			: 0;

	phase->rules = rules;
	phase->final = spec->timing.final_rule != NULL;
	phase->manager_count = (uint32_t)MIN(MAX(managers, 0), MANAGERS_MAX);
	if (verdict == VERDICT_CONFINED)
		terms_from_spec(&phase->terms, spec);
	else
		timeline_lift(&phase->terms, NULL);
	return managers < 0 ? -1 : 0;
}

/* If the policy gives an error for that time, the phase is left out; today's login goes on. */
static int visit(struct maker *m, int64_t when, struct error *err)
{
	uint32_t rules = timeline_rules_at(m->timeline, when);
	enum verdict verdict;
	struct spec spec;
	int result = 0;

	if (timeline_phase(m->timeline, rules))
		return 0;
	spec_init(&spec, SPEC_LOGIN);
	spec.account = *m->account;
	verdict = policy_resolve_at(m->policy, &spec, when, err);
	if (verdict != VERDICT_ERROR)
		result = add_phase(m, rules, verdict, &spec, err);
	/* It was only borrowed. */
	spec.account = (struct account){ 0 };
	spec_free(&spec);
	return result;
}

/* The first `from` or `until` after `when`; 0 if there is none. */
static int64_t next_date(const struct timeline *timeline, int64_t when)
{
	int64_t first = NEVER;

	for (size_t i = 0; i < timeline->rule_count; i++) {
		const struct schedule *dates = &timeline->rules[i].when;

		first = MIN(first, dates->from > when ? dates->from : NEVER);
		first = MIN(first, dates->until > when ? dates->until : NEVER);
	}
	return first == NEVER ? 0 : first;
}

/* Between two dates, one cycle of the hours shows every phase. */
static int walk(struct maker *m, int64_t start, int64_t end, struct error *err)
{
	struct timeline *timeline = m->timeline;

	for (int64_t date = start, next; date && date < end; date = next) {
		next = next_date(timeline, date);
		for (int64_t when = date;
		     when && when < MIN(MIN(next ? next : NEVER, end), date + WHOLE_CYCLE) &&
		     timeline->phase_count < TIMELINE_MAX_PHASES;
		     when = timeline_next(timeline, when))
			if (visit(m, when, err) < 0)
				return -1;
	}
	return 0;
}

/* Some of what a phase says is needed even where no rule starts or ends. */
static bool needs_phase(const struct spec *spec)
{
	return spec_value(spec, SET_MANAGERS)->count ||
	       (spec->timing.final_rule && spec_limited(spec, SET_NOT_AFTER));
}

static int make(struct maker *m, enum verdict verdict, struct spec *spec, struct error *err)
{
	if (add_rules(m, err) < 0 ||
	    (verdict == VERDICT_CONFINED && needs_phase(spec) && begin(m, err) < 0))
		return -1;
	if (!m->timeline)
		return 0;
	if (add_phase(m, timeline_rules_at(m->timeline, m->now), verdict, spec, err) < 0 ||
	    walk(m, m->now, NEVER, err) < 0 || walk(m, m->now - LOOK_BACK, m->now, err) < 0)
		return -1;
	spec->timeline = take_ptr(m->timeline);
	return 0;
}

enum verdict timeline_resolve(const struct policy *policy, struct spec *spec, bool only_confined,
			      struct error *err)
{
	struct maker m = { policy, &spec->account, NULL, clock_unix() };
	enum verdict verdict = policy_resolve_at(policy, spec, m.now, err);

	if (verdict == VERDICT_ERROR || (only_confined && verdict != VERDICT_CONFINED))
		return verdict;
	if (make(&m, verdict, spec, err) < 0)
		verdict = VERDICT_ERROR;
	free(m.timeline);
	return verdict;
}
