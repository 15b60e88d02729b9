/* The budget's decisions: worked cases, and rules that hold for any input. */
#include "policy_fixture.h"

#include "supervisor/budget/decide_limits.h"

#define ROUNDS 2000

static int64_t between(int64_t low, int64_t high)
{
	return low + (int64_t)fixture_random((uint64_t)(high - low + 1));
}

static void a_fork_waits_while_the_count_is_unsure(void **state)
{
	struct fork_facts facts = { .cap = 10, .living = 8, .unsettled = 1, .enforced = true };

	(void)state;
	assert_int_equal(decide_fork(&facts), FORK_ALLOW);
	facts.unsettled = 2;
	assert_int_equal(decide_fork(&facts), FORK_WAIT);
	facts.waited = 3 * SECOND;
	assert_int_equal(decide_fork(&facts), FORK_OVER_CAP);
	facts.enforced = false;
	assert_int_equal(decide_fork(&facts), FORK_ALLOW);
	facts.held = true;
	assert_int_equal(decide_fork(&facts), FORK_WAIT);
	facts.doomed = true;
	assert_int_equal(decide_fork(&facts), FORK_DOOMED);
}

static void no_order_of_forks_and_exits_passes_the_cap_or_is_refused_below_it(void **state)
{
	(void)state;
	for (int round = 0; round < 50; round++) {
		struct fork_facts facts = { .cap = (size_t)between(1, 40), .enforced = true };
		size_t peak = 0;

		for (int step = 0; step < ROUNDS; step++) {
			int64_t event = between(0, 5);

			if (event < 3) {
				enum fork_verdict verdict = decide_fork(&facts);

				facts.unsettled += verdict == FORK_ALLOW;
				assert_int_equal(verdict == FORK_OVER_CAP,
						 facts.living == facts.cap);
			} else if (event < 5 && facts.unsettled > 0) {
				facts.unsettled--;
				facts.living += between(0, 9) > 0;
			} else if (event == 5 && facts.living > 0) {
				facts.living--;
			}
			assert_true(facts.living + facts.unsettled <= facts.cap);
			peak = MAX(peak, facts.living);
		}
		assert_int_equal(peak, facts.cap);
	}
}

static void refusals_are_prompt_in_a_burst_and_paced_after_it(void **state)
{
	int64_t now = 1000 * SECOND, rest = 0;

	(void)state;
	for (int i = 0; i < 200; i++) {
		rest = decide_rest(rest, now);
		assert_true(rest <= now);
	}
	for (int i = 0; i < ROUNDS; i++) {
		rest = decide_rest(rest, now);
		assert_true(rest > now && rest <= now + LONGEST_REST);
	}
}

static void a_sandbox_is_crowded_when_a_shell_and_a_pipeline_do_not_fit(void **state)
{
	(void)state;
	assert_false(decide_crowded(20, 16));
	assert_true(decide_crowded(20, 17));
	assert_true(decide_crowded(20, 25));
	assert_false(decide_crowded(1, 0));
	assert_true(decide_crowded(1, 1));
	assert_false(decide_crowded(SETTING_OFF, 5000));
}

static void a_lowered_cap_spares_the_living_and_admits_no_more(void **state)
{
	int64_t ceiling = decide_ceiling(64, 10, 30);

	(void)state;
	assert_int_equal(ceiling, 30);
	for (int i = 0; i < ROUNDS; i++) {
		int64_t next = decide_ceiling(ceiling, 10, between(0, 100));

		assert_true(next >= 10 && next <= ceiling);
		ceiling = next;
	}
	assert_int_equal(ceiling, 10);
	assert_int_equal(decide_ceiling(ceiling, 64, 3), 64);
}

static size_t victim_among(const struct suspect *suspects, size_t count, enum blame blame)
{
	size_t victim = count;
	int64_t best = -1;

	for (size_t i = 0; i < count; i++) {
		if (decide_rank(&suspects[i], blame) > best) {
			best = decide_rank(&suspects[i], blame);
			victim = i;
		}
	}
	return victim;
}

static void the_writer_of_a_file_in_memory_goes_and_the_shell_stays(void **state)
{
	const struct suspect shell_and_dd[] = { { .own = 4 * MIB }, { MIB, 0, .writing = true } };
	struct memory_facts facts = { .use = 130 * MIB,
				      .allowed = 128 * MIB,
				      .files = 125 * MIB,
				      .files_rise = 20 * MIB,
				      .largest_alone = 4 * MIB };

	(void)state;
	assert_int_equal(victim_among(shell_and_dd, 2, decide_blame(&facts)), 1);
	assert_int_equal(victim_among(shell_and_dd, 1, decide_blame(&facts)), 1);
	facts.files_rise = 0;
	facts.unfreeable = 10 * MIB;
	assert_int_equal(decide_blame(&facts), BLAME_NOBODY);
	facts.use += 9 * MIB;
	assert_int_equal(decide_blame(&facts), BLAME_LARGEST);
}

static void a_small_writer_is_not_blamed_for_a_large_process(void **state)
{
	const struct memory_facts facts = { .use = 130 * MIB,
					    .allowed = 128 * MIB,
					    .files = 10 * MIB,
					    .files_rise = 5 * MIB,
					    .largest_alone = 115 * MIB };

	(void)state;
	assert_int_equal(decide_blame(&facts), BLAME_LARGEST);
}

static void nobody_is_blamed_within_the_cap(void **state)
{
	(void)state;
	for (int i = 0; i < ROUNDS; i++) {
		struct memory_facts facts = { .allowed = between(1, GIB),
					      .unfreeable = between(0, GIB),
					      .files_rise = between(-GIB, GIB),
					      .others_rise = between(-GIB, GIB) };

		facts.use = between(0, facts.allowed);
		facts.files = between(0, facts.use);
		assert_int_equal(decide_blame(&facts), BLAME_NOBODY);
		facts.use = facts.allowed + facts.unfreeable + 1;
		assert_int_not_equal(decide_blame(&facts), BLAME_NOBODY);
	}
}

static void the_victim_is_the_largest_that_is_not_dying_already(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct suspect all[8];
		size_t victim;

		for (size_t i = 0; i < ARRAY_SIZE(all); i++)
			all[i] = (struct suspect){ between(0, GIB), between(0, GIB),
						   i > 0 && between(0, 1), between(0, 1) };
		victim = victim_among(all, ARRAY_SIZE(all), BLAME_LARGEST);
		assert_true(victim < ARRAY_SIZE(all) && !all[victim].dying);
		for (size_t i = 0; i < ARRAY_SIZE(all); i++)
			assert_true(all[i].dying || all[i].own + all[i].shared <=
							    all[victim].own + all[victim].shared);
		assert_int_equal(victim_among(all, ARRAY_SIZE(all), BLAME_NOBODY), ARRAY_SIZE(all));
	}
}

/* The CPU time that a load on every core gets in so long, under the hold or under a quota. */
static int64_t simulate(struct cpu_terms terms, int cores, int64_t time, bool by_quota)
{
	struct pacing_facts facts = {
		cores, SETTING_OFF, 0, terms.percent, decide_full_balance(terms), false
	};
	int64_t total = 0;

	for (int64_t now = 0, gap; now < time; now += gap) {
		int64_t quota = decide_quota(terms, facts.balance, cores), used;

		gap = by_quota ? between(MSEC, LONGEST_GAP) : decide_gap(&facts, cores);
		used = gap * cores;
		if (by_quota && quota != SETTING_OFF)
			used = MIN(used, gap * quota / 100);
		if (!by_quota && facts.in_debt)
			used = 0;
		total += used;
		facts.balance = decide_balance(terms, facts.balance, gap, used);
		facts.in_debt = decide_in_debt(terms, facts.balance, facts.in_debt);
	}
	return total;
}

static void a_long_job_gets_its_share_and_its_burst_once(void **state)
{
	(void)state;
	for (int round = 0; round < 60; round++) {
		int cores = (int)between(2, 64);
		struct cpu_terms terms = { between(5, (int64_t)cores * 50),
					   between(0, 1) * between(1, 30) * SECOND };
		int64_t due = decide_share(terms, 100 * SECOND) + terms.burst;

		assert_in_range(simulate(terms, cores, 100 * SECOND, round % 2), due / 100 * 97,
				due / 100 * 103);
	}
}

static void a_short_job_runs_at_full_speed_on_its_burst(void **state)
{
	const struct cpu_terms terms = { 25, 30 * SECOND };

	(void)state;
	assert_true(simulate(terms, 4, 5 * SECOND, false) >= 20 * SECOND);
	assert_true(simulate(terms, 4, 5 * SECOND, true) >= 20 * SECOND);
	assert_int_equal(decide_quota((struct cpu_terms){ 25, 0 }, SECOND, 4), 25);
}

static void a_burst_is_earned_back_and_never_exceeded(void **state)
{
	const int64_t century = (int64_t)100 * 365 * 86400 * SECOND;
	const struct cpu_terms terms = { 25, 30 * SECOND }, vast = { 1000000, century };

	(void)state;
	assert_int_equal(decide_balance(terms, 0, 100 * SECOND, 5 * SECOND), 20 * SECOND);
	assert_int_equal(decide_balance(terms, 0, century, 0), decide_full_balance(terms));
	assert_int_equal(decide_balance(vast, decide_full_balance(vast), century, 0),
			 decide_full_balance(vast));
	assert_int_equal(decide_quota(terms, -century, 4), 13);
}

static void the_meter_looks_sooner_with_less_room_or_more_threads(void **state)
{
	(void)state;
	for (int i = 0; i < ROUNDS; i++) {
		struct pacing_facts facts = { (int)between(1, 256),    between(MIB, 64 * GIB),
					      between(0, 64 * GIB),    between(1, 800),
					      between(0, 60 * SECOND), false };
		int threads = (int)between(0, 300);
		int64_t gap = decide_gap(&facts, threads);

		assert_in_range(gap, SHORTEST_GAP, LONGEST_GAP);
		assert_true(decide_gap(&facts, threads + 1) <= gap);
		facts.memory_used += between(0, GIB);
		facts.balance -= between(0, facts.balance);
		assert_true(decide_gap(&facts, threads) <= gap);
		facts.memory_cap = facts.cpu_cap = SETTING_OFF;
		assert_int_equal(decide_gap(&facts, threads), LONGEST_GAP);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fork_waits_while_the_count_is_unsure),
		cmocka_unit_test(no_order_of_forks_and_exits_passes_the_cap_or_is_refused_below_it),
		cmocka_unit_test(refusals_are_prompt_in_a_burst_and_paced_after_it),
		cmocka_unit_test(a_sandbox_is_crowded_when_a_shell_and_a_pipeline_do_not_fit),
		cmocka_unit_test(a_lowered_cap_spares_the_living_and_admits_no_more),
		cmocka_unit_test(the_writer_of_a_file_in_memory_goes_and_the_shell_stays),
		cmocka_unit_test(a_small_writer_is_not_blamed_for_a_large_process),
		cmocka_unit_test(nobody_is_blamed_within_the_cap),
		cmocka_unit_test(the_victim_is_the_largest_that_is_not_dying_already),
		cmocka_unit_test(a_long_job_gets_its_share_and_its_burst_once),
		cmocka_unit_test(a_short_job_runs_at_full_speed_on_its_burst),
		cmocka_unit_test(a_burst_is_earned_back_and_never_exceeded),
		cmocka_unit_test(the_meter_looks_sooner_with_less_room_or_more_threads),
	};

	return cmocka_run_group_tests(tests, fixture_enter, fixture_leave);
}
