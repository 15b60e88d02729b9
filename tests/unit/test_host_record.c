/* Which time expiry believes, over months of passes. */
#include "policy_fixture.h"

#include "lib/state/history/host_record.h"

#define DAY HISTORY_DAY
#define HOUR ((int64_t)3600)
#define YEAR (365 * DAY)

struct host {
	struct host_record host_record;
	int64_t now, uptime;
};

/* After `seconds` of running, a pass with a clock that is `wrong` by so much. Returns its belief.
 */
static int64_t pass(struct host *host, int64_t seconds, int64_t wrong)
{
	host->now += seconds;
	host->uptime += seconds;
	host_record_advance(&host->host_record, host->now + wrong, host->uptime);
	return host->host_record.steady_time;
}

static struct host new_host(void)
{
	struct host host = { .now = 1800000000, .uptime = 400 * DAY };

	pass(&host, 0, 0);
	return host;
}

static void switch_off(struct host *host, int64_t seconds)
{
	host->now += seconds;
	host->uptime = 0;
}

static void a_leap_of_some_days_either_way_is_not_believed(void **state)
{
	(void)state;
	for (int64_t wrong = -YEAR; wrong <= YEAR; wrong += 2 * YEAR) {
		struct host host = new_host();

		for (int hour = 0; hour < 100 * 24; hour++) {
			int64_t steady_time = pass(&host, HOUR, hour / 24 % 7 ? wrong : 0);

			assert_int_equal(steady_time, host.now);
		}
	}
}

static void a_host_that_was_off_catches_up_after_a_week(void **state)
{
	struct host host = new_host();

	(void)state;
	switch_off(&host, 100 * DAY);
	for (int day = 0; day < 7; day++)
		assert_int_equal(pass(&host, DAY, 0), 1800000000 + (day + 1) * DAY);
	pass(&host, DAY, 0);
	assert_int_equal(host.host_record.steady_time, host.now);
}

static void a_host_that_is_off_each_night_follows_but_never_runs_ahead(void **state)
{
	(void)state;
	for (int wrong_day = 0; wrong_day < 30; wrong_day++) {
		struct host host = new_host();

		for (int day = 0; day < 60; day++) {
			int64_t steady_time;

			switch_off(&host, DAY - 60);
			steady_time = pass(&host, 60, day == wrong_day ? YEAR : 0);
			assert_in_range(steady_time, host.now - 21 * DAY, host.now);
		}
	}
}

static void the_ledger_of_an_earlier_release_distrusts_a_leap_too(void **state)
{
	struct host host = { { .expired_at = 1800000000 }, 1800000000, 400 * DAY };

	(void)state;
	assert_int_equal(pass(&host, HOUR, YEAR), 1800000000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leap_of_some_days_either_way_is_not_believed),
		cmocka_unit_test(a_host_that_was_off_catches_up_after_a_week),
		cmocka_unit_test(a_host_that_is_off_each_night_follows_but_never_runs_ahead),
		cmocka_unit_test(the_ledger_of_an_earlier_release_distrusts_a_leap_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
