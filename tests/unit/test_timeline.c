/* A timeline says what the policy does at any time; and what extensions and restrictions mean. */
#include "policy_fixture.h"

#include "lib/base/clock.h"
#include "lib/protocol/overrides.h"
#include "lib/timeline/make.h"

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
	struct timeline *timeline;
	struct error err;

	fixture_account(&spec);
	assert_int_equal(timeline_resolve(policy, &spec, true, &err), VERDICT_CONFINED);
	timeline = spec.timeline ? timeline_unpack(spec.timeline, spec.timeline_size, &err) : NULL;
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
	int refused = 0;

	(void)state;
	fixture_account(&spec);
	assert_int_equal(timeline_resolve(policy, &spec, true, &err), VERDICT_CONFINED);
	for (int round = 0; round < 2000; round++) {
		size_t at = fixture_random(spec.timeline_size);
		char before = spec.timeline[at];
		AUTO_FREE struct timeline *timeline = NULL;

		spec.timeline[at] = (char)fixture_random(256);
		timeline =
			timeline_unpack(spec.timeline, round % 4 ? spec.timeline_size : at, &err);
		refused += !timeline;
		assert_true(timeline_next(timeline, DAY) == 0 ||
			    timeline_next(timeline, DAY) > DAY);
		spec.timeline[at] = before;
	}
	assert_in_range(refused, 1, 1999);
	policy_free(policy);
}

static void an_extension_follows_its_own_deadline_only(void **state)
{
	const int64_t end = 1000 * DAY;
	struct overrides overrides = { 0 };
	struct error err;

	(void)state;
	assert_int_equal(overrides_deadline(&overrides, end), end);
	assert_int_equal(overrides_extend(&overrides, NULL, SETTING_OFF, HOUR, 0, 0, &err), -1);
	assert_int_equal(overrides_extend(&overrides, NULL, end, 2 * DAY, end - 1, 0, &err),
			 end + 2 * DAY);
	assert_int_equal(overrides_deadline(&overrides, end + HOUR), end + HOUR + 2 * DAY);
	assert_int_equal(overrides_deadline(&overrides, end + DAY), end + 2 * DAY);
	assert_int_equal(overrides_deadline(&overrides, end + 7 * DAY), end + 7 * DAY);
	assert_int_equal(overrides_deadline(&overrides, end - DAY), end - DAY);
	assert_int_equal(overrides_deadline(&overrides, SETTING_OFF), SETTING_OFF);
	assert_int_equal(overrides_extend(&overrides, NULL, end, HOUR, end + 3 * DAY, 0, &err),
			 end + 3 * DAY + HOUR);
	assert_int_equal(overrides_extend(&overrides, NULL, end, INT64_MAX, end, 0, &err), -1);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(a_timeline_agrees_with_the_policy_for_years),
		policy_test(too_many_rules_leave_the_nearest_times),
		policy_test(a_timeline_that_is_cut_or_altered_does_no_harm),
		cmocka_unit_test(an_extension_follows_its_own_deadline_only),
		cmocka_unit_test(each_restriction_ends_at_its_own_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
