/* Rates, and the places that an account's logins and brokers share. */
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/state/turns.h"

#include <cmocka.h>

#define HOUR (3600 * SECOND)

static const struct rate_limit three = { 3, HOUR };

static void a_rate_allows_its_burst_and_counts_the_rest(void **state)
{
	struct rate rate = { 0 };
	int64_t denied;

	(void)state;
	for (int i = 0; i < 8; i++)
		assert_int_equal(rate_allows(&rate, three, &denied), i < 3);
	rate.full_at -= HOUR;
	assert_true(rate_allows(&rate, three, &denied));
	assert_int_equal(denied, 5);
	assert_false(rate_allows(&rate, three, &denied));
	assert_int_equal(denied, 0);
}

static void a_rate_from_before_a_reboot_starts_afresh(void **state)
{
	struct rate rate = { .full_at = clock_now() + 100 * HOUR };
	int64_t denied;

	(void)state;
	assert_true(rate_allows(&rate, three, &denied));
}

static void stored_rates_are_apart(void **state)
{
	AUTO_CLOSE int file = memfd_create("turns", MFD_CLOEXEC);
	int64_t denied;

	(void)state;
	for (int i = 0; i < 5; i++)
		assert_int_equal(turns_rate_allows(file, RATE_JOBS, three, &denied), i < 3);
	assert_true(turns_rate_allows(file, RATE_TOOLS, three, &denied));
}

static bool another_takes(int file, enum turn_kind kind, int places)
{
	pid_t pid = fork();
	int status;

	if (pid == 0)
		_exit(!turns_take(file, kind, places));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	return status == 0;
}

static void a_place_is_held_until_it_is_left(void **state)
{
	AUTO_CLOSE int file = memfd_create("turns", MFD_CLOEXEC);

	(void)state;
	assert_true(turns_take(file, TURN_JOB, 1));
	assert_false(another_takes(file, TURN_JOB, 1));
	assert_true(another_takes(file, TURN_JOB, 2));
	assert_true(another_takes(file, TURN_LOGIN, 1));
	turns_leave(file, TURN_JOB);
	assert_true(another_takes(file, TURN_JOB, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rate_allows_its_burst_and_counts_the_rest),
		cmocka_unit_test(a_rate_from_before_a_reboot_starts_afresh),
		cmocka_unit_test(stored_rates_are_apart),
		cmocka_unit_test(a_place_is_held_until_it_is_left),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
