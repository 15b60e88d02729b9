/* A timeline says what the policy does at any time; and what extensions and restrictions mean. */
#include "policy_fixture.h"

#include "lib/base/clock.h"
#include "lib/policy/make_timeline.h"
#include "lib/state/overrides.h"

#define HOUR ((int64_t)3600)
#define DAY (24 * HOUR)

static void put_date(FILE *out, const char *key, int64_t when)
{
	time_t seconds = (time_t)when;
	char text[32];

	assert_true(strftime(text, sizeof(text), "%F %T +0000", gmtime(&seconds)));
	assert_true(fprintf(out, "%s = \"%s\"; ", key, text) > 0);
}

static void put_rule(FILE *out, int64_t now)
{
	static const char *const hours[] = { "Mon-Fri 08:00-18:00", "22:00-06:00",
					     "Sun 02:00-03:00", "Sat,Sun" };
	int64_t from = now + (int64_t)fixture_random(200 * DAY) - 20 * DAY;

	assert_true(fprintf(out, ", { users = [\"ann\"]; final = %s; max_processes = %d; ",
			    fixture_random(4) ? "false" : "true",
			    1 + (int)fixture_random(1000)) > 0);
	if (fixture_random(3))
		put_date(out, "from", from);
	if (fixture_random(3))
		put_date(out, "until", from + 1 + (int64_t)fixture_random(90 * DAY));
	if (fixture_random(2))
		assert_true(fprintf(out, "hours = \"%s\"; ",
				    hours[fixture_random(ARRAY_SIZE(hours))]) > 0);
	assert_true(fputs("}", out) >= 0);
}

static struct policy *any_policy(int rules, int64_t now)
{
	struct problems problems = { 0 };
	FILE *out = fopen(POLICY_FILE, "we");
	struct policy *policy;

	assert_true(fputs("rules = ({ users = [\"ann\"]; managers = [\"root\"]; }", out) >= 0);
	while (rules-- > 0)
		put_rule(out, now);
	assert_true(fputs(");", out) >= 0);
	assert_int_equal(fclose(out), 0);
	policy = policy_load(POLICY_FILE, 0, &problems);
	assert_non_null(policy);
	return policy;
}

static struct timeline *timeline_of(const struct policy *policy)
{
	AUTO_SPEC struct spec spec;
	uint8_t bytes[TIMELINE_MAX_SIZE];
	struct timeline *timeline;
	struct error err;
	uint32_t size;

	fixture_account(&spec);
	assert_int_equal(timeline_resolve(policy, &spec, true, &err), VERDICT_CONFINED);
	assert_int_equal(timeline_pack(spec.timeline, bytes, &size, &err), 0);
	timeline = size ? timeline_unpack(bytes, size, &err) : NULL;
	assert_true(!spec.timeline == !timeline);
	return timeline;
}

static void assert_agrees(const struct policy *policy, const struct timeline *timeline,
			  int64_t when)
{
	const struct phase *phase = timeline_phase(timeline, timeline_rules_at(timeline, when));
	AUTO_SPEC struct spec spec;
	struct error err;

	fixture_account(&spec);
	assert_int_equal(policy_resolve_at(policy, &spec, when, &err), VERDICT_CONFINED);
	if (!timeline)
		return;
	assert_non_null(phase);
	assert_int_equal(phase->terms.of[SET_MAX_PROCESSES], spec_number(&spec, SET_MAX_PROCESSES));
	assert_int_equal(phase_has_manager(phase, 0), !spec.timing.final_rule);
	assert_int_equal(timeline_final_since(timeline, when), spec.timing.final_since);
}

static void a_timeline_agrees_with_the_policy_for_years(void **state)
{
	int64_t now = clock_unix();

	(void)state;
	for (int round = 0; round < 60; round++) {
		struct policy *policy = any_policy(1 + round % 5, now);
		AUTO_FREE struct timeline *timeline = timeline_of(policy);

		for (int i = 0; i < 40; i++) {
			int64_t when = now - 7 * DAY +
				       (int64_t)fixture_random(i % 2 ? 200 * DAY : 2000 * DAY);
			int64_t next = timeline_next(timeline, when);

			assert_agrees(policy, timeline, when);
			assert_agrees(policy, timeline, next ? next : when);
		}
		policy_free(policy);
	}
}

static void too_many_rules_leave_the_nearest_times(void **state)
{
	struct policy *policy = any_policy(200, clock_unix());
	AUTO_FREE struct timeline *timeline = timeline_of(policy);

	(void)state;
	assert_int_equal(timeline->rule_count, TIMELINE_MAX_RULES);
	assert_non_null(timeline_phase(timeline, timeline_rules_at(timeline, clock_unix())));
	policy_free(policy);
}

static void a_timeline_that_is_cut_or_altered_does_no_harm(void **state)
{
	struct policy *policy = any_policy(4, clock_unix());
	AUTO_SPEC struct spec spec;
	struct error err;
	uint8_t bytes[TIMELINE_MAX_SIZE];
	uint32_t size;
	int refused = 0;

	(void)state;
	fixture_account(&spec);
	assert_int_equal(timeline_resolve(policy, &spec, true, &err), VERDICT_CONFINED);
	assert_int_equal(timeline_pack(spec.timeline, bytes, &size, &err), 0);
	for (int round = 0; round < 2000; round++) {
		size_t at = fixture_random(size);
		uint8_t before = bytes[at];
		AUTO_FREE struct timeline *timeline = NULL;

		bytes[at] = (uint8_t)fixture_random(256);
		timeline = timeline_unpack(bytes, round % 4 ? size : at, &err);
		refused += !timeline;
		assert_true(timeline_next(timeline, DAY) == 0 ||
			    timeline_next(timeline, DAY) > DAY);
		bytes[at] = before;
	}
	assert_in_range(refused, 1, 1999);
	policy_free(policy);
}

#define END (1000 * DAY)

static struct deadline ordinary(int64_t not_after)
{
	return overrides_deadline_in(NULL, not_after);
}

/* Returns the new deadline, or -1. */
static int64_t extend(struct overrides *overrides, const struct timeline *timeline,
		      int64_t not_after, int64_t seconds, int64_t now)
{
	struct extend_request request = { .seconds = seconds };
	const struct extension *given;
	struct error err;

	if (overrides_extend(overrides, timeline, ordinary(not_after), &request, now, &err) < 0)
		return -1;
	given = overrides_last_extension(overrides);
	return given->not_after + given->seconds;
}

/* A standing not_after, and one exam whose rule outlasts its deadline by three hours. */
static const struct timeline *term_and_exam(int64_t standing, int64_t from, int64_t not_after)
{
	static struct timeline timeline = { .rule_count = 1, .phase_count = 2 };

	timeline.rules[0].when = (struct schedule){ .from = from, .until = not_after + 3 * HOUR };
	timeline.phases[0].terms.of[SET_NOT_AFTER] = standing;
	timeline.phases[1] = (struct phase){ .rules = 1, .final = true };
	timeline.phases[1].terms.of[SET_NOT_AFTER] = not_after;
	return &timeline;
}

static int64_t extra_in_exam(const struct overrides *overrides, int64_t standing, int64_t from,
			     int64_t not_after)
{
	return overrides_deadline(overrides, term_and_exam(standing, from, not_after),
				  (struct deadline){ not_after, DEADLINE_FINAL }) -
	       not_after;
}

static void an_extension_follows_its_own_deadline_only(void **state)
{
	struct overrides overrides = { 0 };

	(void)state;
	assert_int_equal(overrides_deadline(&overrides, NULL, ordinary(END)), END);
	assert_int_equal(extend(&overrides, NULL, SETTING_OFF, HOUR, 0), -1);
	assert_int_equal(extend(&overrides, NULL, END, 2 * DAY, END - 1), END + 2 * DAY);
	assert_int_equal(overrides_deadline(&overrides, NULL, ordinary(END + HOUR)),
			 END + HOUR + 2 * DAY);
	assert_int_equal(overrides_deadline(&overrides, NULL, ordinary(END + DAY)), END + DAY);
	assert_int_equal(overrides_deadline(&overrides, NULL, ordinary(END - DAY)), END - DAY);
	assert_int_equal(overrides_deadline(&overrides, NULL, ordinary(SETTING_OFF)), SETTING_OFF);
	for (int64_t at = END - 3 * HOUR; at < END + 3 * DAY; at += HOUR / 2) {
		assert_int_equal(extra_in_exam(&overrides, END, at - 2 * HOUR, at), 0);
		assert_int_equal(extra_in_exam(&overrides, SETTING_OFF, at - 2 * HOUR, at), 0);
	}
	assert_int_equal(extend(&overrides, NULL, END, HOUR, END + 3 * DAY), END + 3 * DAY + HOUR);
	assert_int_equal(extend(&overrides, NULL, END, INT64_MAX, END), -1);
	assert_int_equal(overrides.extension_count, 1);
}

static void an_exams_extension_follows_a_delay_and_not_the_next_exam(void **state)
{
	const struct timeline *timeline = term_and_exam(SETTING_OFF, END - HOUR, END);
	struct overrides overrides = { 0 };

	(void)state;
	assert_int_equal(extend(&overrides, timeline, SETTING_OFF, 900, END - DAY), END + 900);
	assert_int_equal(extra_in_exam(&overrides, SETTING_OFF, END - HOUR, END + 600), 900);
	assert_int_equal(extra_in_exam(&overrides, SETTING_OFF, END - HOUR + 600, END + 600), 900);
	assert_int_equal(extra_in_exam(&overrides, SETTING_OFF, END - HOUR, END - 600), 900);
	assert_int_equal(extra_in_exam(&overrides, SETTING_OFF, END, END + 600), 0);
	assert_int_equal(overrides_deadline(&overrides, NULL, ordinary(END + 600)), END + 600);
}

static void only_extensions_that_have_run_out_make_way(void **state)
{
	struct overrides overrides = { 0 };

	(void)state;
	for (int64_t i = 1; i <= EXTENSIONS_MAX; i++)
		assert_int_equal(extend(&overrides, NULL, i * DAY, i, 0), i * DAY + i);
	assert_int_equal(extend(&overrides, NULL, END, 1, 0), -1);
	assert_int_equal(extend(&overrides, NULL, DAY, 1, 0), DAY + 2);
	assert_int_equal(extend(&overrides, NULL, END, 1, DAY + 2), END + 1);
	for (int64_t i = 2; i <= EXTENSIONS_MAX; i++)
		assert_int_equal(overrides_deadline(&overrides, NULL, ordinary(i * DAY)),
				 i * DAY + i);
}

static void each_restriction_ends_at_its_own_time(void **state)
{
	struct overrides overrides = { 0 };
	struct budget budget = BUDGET_UNLIMITED;
	struct error err;

	(void)state;
	for (int64_t i = 1; i <= RESTRICTIONS_MAX; i++) {
		budget.cpu = i;
		assert_int_equal(overrides_restrict(&overrides, budget, i * HOUR, 0, 0, &err), 0);
	}
	for (int64_t i = 1; i <= RESTRICTIONS_MAX; i++) {
		assert_int_equal(overrides_budget(&overrides, i * HOUR - 1).cpu, i);
		assert_int_equal(overrides_next_end(&overrides, i * HOUR - 1), i * HOUR);
	}
	assert_true(budget_equal(overrides_budget(&overrides, DAY), BUDGET_UNLIMITED));
	assert_int_equal(overrides_restrict(&overrides, budget, HOUR, 0, 0, &err), -1);
	assert_int_equal(overrides_restrict(&overrides, budget, HOUR, HOUR, 0, &err), 0);
}

static void a_clock_that_is_ahead_drops_no_restriction(void **state)
{
	struct budget memory = { MIB, SETTING_OFF, SETTING_OFF };
	struct budget cpu = { SETTING_OFF, SETTING_OFF, 10 };
	struct overrides overrides = { 0 };
	struct error err;

	(void)state;
	assert_int_equal(overrides_restrict(&overrides, memory, DAY, 0, 0, &err), 0);
	assert_int_equal(overrides_restrict(&overrides, cpu, HOUR, 365 * DAY, 0, &err), 0);
	assert_int_equal(overrides_budget(&overrides, HOUR).memory, MIB);
}

static void a_lower_restriction_replaces_those_that_it_outlasts(void **state)
{
	struct budget both = { MIB, SETTING_OFF, 100 }, cpu = BUDGET_UNLIMITED;
	struct overrides overrides = { 0 };
	struct error err;

	(void)state;
	assert_int_equal(overrides_restrict(&overrides, both, 0, 0, 0, &err), 0);
	for (cpu.cpu = 99; cpu.cpu >= 50; cpu.cpu--)
		assert_int_equal(overrides_restrict(&overrides, cpu, 0, 0, 0, &err), 0);
	assert_int_equal(overrides_next_end(&overrides, 0), 0);
	assert_int_equal(overrides_restrict(&overrides, cpu, HOUR, 0, 0, &err), 0);
	assert_int_equal(overrides.restriction_count, 3);
	assert_int_equal(overrides_budget(&overrides, 0).cpu, 49);
	assert_true(budget_equal(overrides_budget(&overrides, 36500 * DAY),
				 (struct budget){ MIB, SETTING_OFF, 50 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(a_timeline_agrees_with_the_policy_for_years),
		policy_test(too_many_rules_leave_the_nearest_times),
		policy_test(a_timeline_that_is_cut_or_altered_does_no_harm),
		cmocka_unit_test(an_extension_follows_its_own_deadline_only),
		cmocka_unit_test(an_exams_extension_follows_a_delay_and_not_the_next_exam),
		cmocka_unit_test(only_extensions_that_have_run_out_make_way),
		cmocka_unit_test(each_restriction_ends_at_its_own_time),
		cmocka_unit_test(a_clock_that_is_ahead_drops_no_restriction),
		cmocka_unit_test(a_lower_restriction_replaces_those_that_it_outlasts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
