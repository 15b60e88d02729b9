/* Admitting a login, deadlines and idleness: examples, and what holds for any seeded input. */
#include "lib/spec/value.h"
#include "policy_fixture.h"

#include "supervisor/logins/decide_deadlines.h"

#define ROUNDS 20000

static unsigned short seed[3] = { 1, 2, 3 };

static int64_t below(int64_t bound)
{
	return (nrand48(seed) * ((int64_t)1 << 31) + nrand48(seed)) % bound;
}

static int64_t any_limit(void)
{
	return below(4) ? 1 + below(5) : SETTING_OFF;
}

static struct terms default_terms(void)
{
	struct terms terms;
	struct spec spec;

	spec_init(&spec, SPEC_RUN);
	terms_from_spec(&terms, &spec);
	return terms;
}

static struct terms any_terms(void)
{
	static const enum setting_id limits[] = { SET_MAX_MEMORY,   SET_MAX_PROCESSES,
						  SET_MAX_CPU,	    SET_IDLE_TIMEOUT,
						  SET_MAX_LIFETIME, SET_NOT_AFTER,
						  SET_MAX_LOGINS };
	struct terms terms = default_terms();

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		terms.of[limits[i]] = value_internal(limits[i], any_limit());
	return terms;
}

static void max_logins_admits_exactly_that_many(void **state)
{
	(void)state;
	assert_false(decide_logins_full(2, 1));
	assert_true(decide_logins_full(2, 2));
	assert_true(decide_logins_full(2, 3));
	assert_false(decide_logins_full(SETTING_OFF, 1000000));
}

static void a_run_is_told_why_it_cannot_join(void **state)
{
	struct terms terms = default_terms(), asked;
	struct budget budget;

	(void)state;
	terms.of[SET_MAX_MEMORY] = GIB;
	terms.of[SET_MAX_LIFETIME] = 60 * SECOND;
	budget = terms_budget(&terms);
	asked = terms;
	assert_null(decide_run_mismatch(&terms, budget, 59 * SECOND, &asked));
	assert_string_equal(decide_run_mismatch(&terms, budget, 60 * SECOND, &asked),
			    "is past its max_lifetime");
	asked.of[SET_MAX_LIFETIME] = 10 * SECOND;
	assert_null(decide_run_mismatch(&terms, budget, 50 * SECOND, &asked));
	assert_string_equal(decide_run_mismatch(&terms, budget, 49 * SECOND, &asked),
			    "has later deadlines");
	budget.memory = MIB;
	assert_string_equal(decide_run_mismatch(&terms, budget, 0, &asked), "has less capacity");
	asked.walls++;
	assert_string_equal(decide_run_mismatch(&terms, budget, 0, &asked), "has other walls");
}

static void a_run_that_joins_gets_all_that_it_asked_for(void **state)
{
	int joined = 0;

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct terms terms = any_terms(), asked = any_terms();
		struct budget budget = terms_budget(&terms), wanted = terms_budget(&asked);
		int64_t age = below(4) * SECOND;

		assert_null(decide_run_mismatch(&terms, budget, 0, &terms));
		if (decide_run_mismatch(&terms, budget, age, &asked))
			continue;
		joined++;
		assert_true(budget_equal(budget_lower(budget, wanted), wanted));
		assert_true(limit_covers(asked.of[SET_NOT_AFTER], terms.of[SET_NOT_AFTER]));
		if (asked.of[SET_MAX_LIFETIME] != SETTING_OFF)
			assert_in_range(terms.of[SET_MAX_LIFETIME], age + 1,
					age + asked.of[SET_MAX_LIFETIME]);
	}
	assert_true(joined > 100);
}

static void a_shared_connection_admits_only_what_a_login_would(void **state)
{
	struct terms terms = default_terms();

	(void)state;
	terms.of[SET_MAX_LOGINS] = 2;
	assert_int_equal(decide_shared_session(&terms, terms.walls, 1), SHARED_ADMIT);
	assert_int_equal(decide_shared_session(&terms, terms.walls, 2), SHARED_FULL);
	assert_int_equal(decide_shared_session(&terms, terms.walls + 1, 0), SHARED_OLD_WALLS);
	terms.walls = WALLS_NONE;
	assert_int_equal(decide_shared_session(&terms, 1, 0), SHARED_ADMIT);
	terms.deny_login = true;
	assert_int_equal(decide_shared_session(&terms, 1, 0), SHARED_DENIED);
}

static void a_final_rule_ends_what_it_did_not_admit(void **state)
{
	(void)state;
	assert_true(decide_final_ends(0, 100, true, false));
	assert_true(decide_final_ends(0, 100, false, true));
	assert_false(decide_final_ends(0, 100, false, false));
	/* An edit during the exam, a second rule with more memory, and the next exam. */
	assert_false(decide_final_ends(100, 100, true, true));
	assert_false(decide_final_ends(100, 200, true, false));
	assert_true(decide_final_ends(100, 200, true, true));
}

static void the_warning_comes_a_quarter_ahead_and_five_minutes_at_most(void **state)
{
	(void)state;
	assert_int_equal(decide_countdown(0, 40 * SECOND, 40 * SECOND, true).next, 30 * SECOND);
	assert_int_equal(decide_countdown(0, 3600 * SECOND, 3600 * SECOND, true).next,
			 3300 * SECOND);
	assert_int_equal(decide_countdown(0, 3600 * SECOND, INT64_MAX, true).next, 3300 * SECOND);
	assert_int_equal(decide_countdown(35 * SECOND, 40 * SECOND, 40 * SECOND, false).stage,
			 STAGE_FAR);
	assert_int_equal(decide_countdown(NEVER - 1, NEVER, 40 * SECOND, true).next, NEVER);
}

/* A supervisor that sleeps until each `next`, and is also woken at random. */
static void a_deadline_is_warned_of_once_and_met_exactly(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		int64_t length = (1 + below(100000)) * SECOND, now = below(1000 * SECOND);
		int64_t deadline = now + length;
		struct countdown step;
		int warnings = 0;

		while ((step = decide_countdown(now, deadline, length, !warnings)).stage !=
		       STAGE_DUE) {
			assert_in_range(step.next, now + 1, deadline);
			if (step.stage == STAGE_WARN) {
				warnings++;
				assert_int_equal(deadline - now, MIN(length / 4, LONGEST_WARNING));
			}
			now = below(2) ? step.next : now + below(step.next - now);
		}
		assert_int_equal(warnings, 1);
		assert_int_equal(now, deadline);
	}
}

static void idleness_has_its_documented_thresholds(void **state)
{
	const int64_t minute = 60 * SECOND;

	(void)state;
	assert_false(decide_active(
		&(struct activity){ minute, 3 * SECOND - 1, 60 * KIB - 1, .terminal = false }));
	assert_true(decide_active(&(struct activity){ minute, .cpu = 3 * SECOND }));
	assert_true(decide_active(&(struct activity){ minute, .bytes = 60 * KIB }));
	assert_false(decide_active(&(struct activity){ SECOND, .bytes = 4 * KIB - 1 }));
	assert_true(decide_active(&(struct activity){ SECOND, .bytes = 4 * KIB }));
	assert_true(decide_active(&(struct activity){ minute, .terminal = true }));
	assert_true(decide_active(&(struct activity){ minute, .paused = true }));
	assert_true(decide_active(&(struct activity){ minute, .throttled = true }));
}

static void doing_more_never_makes_a_sandbox_idle(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct activity some = { 100 * MSEC + below(300 * SECOND), below(20 * SECOND),
					 .bytes = below(400 * KIB) };
		struct activity more = some;
		int64_t timeout = (1 + below(below(2) ? 10 : 1000000)) * SECOND;

		more.cpu += below(SECOND);
		more.bytes += below(KIB);
		assert_true(decide_active(&more) >= decide_active(&some));
		assert_false(decide_active(&(struct activity){ .elapsed = some.elapsed }));
		assert_in_range(decide_idle_gap(timeout), 250 * MSEC,
				MIN(timeout / 4, 300 * SECOND));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(max_logins_admits_exactly_that_many),
		cmocka_unit_test(a_run_is_told_why_it_cannot_join),
		cmocka_unit_test(a_run_that_joins_gets_all_that_it_asked_for),
		cmocka_unit_test(a_shared_connection_admits_only_what_a_login_would),
		cmocka_unit_test(a_final_rule_ends_what_it_did_not_admit),
		cmocka_unit_test(the_warning_comes_a_quarter_ahead_and_five_minutes_at_most),
		cmocka_unit_test(a_deadline_is_warned_of_once_and_met_exactly),
		cmocka_unit_test(idleness_has_its_documented_thresholds),
		cmocka_unit_test(doing_more_never_makes_a_sandbox_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
