/* Sizes, durations, times, and what switches a limit off. */
#include "lib/base/clock.h"
#include "policy_fixture.h"

#include <inttypes.h>

#include "lib/spec/units.h"

#define REFUSED (-1)

struct spelling {
	const char *text;
	int64_t value;
};

static void read_all(__typeof__(units_size) *read, const struct spelling *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct error err;
		int64_t value;

		if (read(cases[i].text, &value, &err) < 0)
			value = REFUSED;
		if (value != cases[i].value)
			print_error("for \"%s\":\n", cases[i].text);
		assert_int_equal(value, cases[i].value);
	}
}

static void sizes(void **state)
{
	static const struct spelling cases[] = {
		{ "512M", 512 * MIB },	 { "1.5G", 1536 * MIB }, { "2GiB", 2 * GIB },
		{ "512 mb", 512 * MIB }, { "4096", 4096 },	 { ".5k", 512 },
		{ "0.1K", 102 },	 { "", REFUSED },	 { "M", REFUSED },
		{ "1,5G", REFUSED },	 { "1.5", REFUSED },	 { "0.0001K", REFUSED },
		{ "1G1M", REFUSED },	 { "1e9", REFUSED },	 { "50%", REFUSED },
		{ "1 000", REFUSED },	 { "8192P", REFUSED },	 { "9223372036854775808", REFUSED },
	};

	(void)state;
	read_all(units_size, cases, ARRAY_SIZE(cases));
}

static void durations(void **state)
{
	static const struct spelling cases[] = {
		{ "90", 90 },
		{ "90s", 90 },
		{ "15m", 900 },
		{ "1h30m", 5400 },
		{ "1 hour 30 min", 5400 },
		{ "1.5h", 5400 },
		{ "7d", 604800 },
		{ "", REFUSED },
		{ "1h30", REFUSED },
		{ "500ms", REFUSED },
		{ "0.5s", REFUSED },
		{ "1:30", REFUSED },
		{ "9223372036854775807s1s", REFUSED },
	};

	(void)state;
	read_all(units_duration, cases, ARRAY_SIZE(cases));
}

static void times(void **state)
{
	static const struct spelling cases[] = {
		{ "2027-01-15 11:00Z", 1800010800 }, { "2027-01-15T12:00:30+01:00", 1800010830 },
		{ "2027-01-15", REFUSED },	     { "2027-02-30 11:00", REFUSED },
		{ "15/01/2027 11:00", REFUSED },     { "27-01-15 11:00", REFUSED },
		{ "2027-01-15 11:00 pm", REFUSED },
	};

	(void)state;
	read_all(units_time, cases, ARRAY_SIZE(cases));
}

static void the_callers_time_zone_cannot_move_a_deadline(void **state)
{
	int64_t plain, shifted;
	struct error err;

	(void)state;
	assert_int_equal(unsetenv("TZ"), 0);
	assert_int_equal(units_time("2027-01-15 11:00", &plain, &err), 0);
	assert_int_equal(setenv("TZ", "XXX+23", 1), 0);
	assert_int_equal(units_time("2027-01-15 11:00", &shifted, &err), 0);
	assert_int_equal(shifted, plain);
	assert_contains(units_time_text(plain).text, "2027-01-15 11:00");
	assert_string_equal(getenv("TZ"), "XXX+23");
}

static void any_size_is_exact_or_too_large(void **state)
{
	static const char *const endings[] = { "", "B", "iB", "b" };

	(void)state;
	for (int round = 0; round < 20000; round++) {
		uint64_t whole = 1 + fixture_random((uint64_t)1 << fixture_random(50));
		uint64_t thousandths = fixture_random(1000), unit = fixture_random(5);
		long double wanted = (long double)whole * (long double)(KIB << 10 * unit);
		char text[64];
		struct error err;
		int64_t bytes;

		text_format(text, sizeof(text), "%" PRIu64 ".%03" PRIu64 "%s%c%s", whole,
			    thousandths, fixture_random(2) ? " " : "", "KmGtP"[unit],
			    endings[fixture_random(4)]);
		assert_int_equal(units_size(text, &bytes, &err), wanted >= 0x1p63L ? -1 : 0);
		if (wanted < 0x1p63L)
			assert_int_equal(bytes, (whole << 10 * (unit + 1)) +
							(thousandths << 10 * (unit + 1)) / 1000);
	}
}

static void any_duration_reads_back(void **state)
{
	(void)state;
	for (int round = 0; round < 20000; round++) {
		int64_t seconds = (int64_t)fixture_random((uint64_t)1 << fixture_random(40)), read;
		struct error err;

		assert_int_equal(units_duration(text_duration(seconds).text, &read, &err), 0);
		assert_int_equal(read, seconds);
	}
}

static void only_some_settings_take_a_fraction(void **state)
{
	AUTO_SPEC struct spec spec;

	(void)state;
	fixture_confine("timeout = \"1m0.5s\"; max_cpu_time = \"0.0001\"; stop_grace = \"250ms\";"
			"max_lifetime = \"36500d\";",
			&spec);
	assert_int_equal(spec_number(&spec, SET_TIMEOUT), 60500 * MSEC);
	assert_int_equal(spec_number(&spec, SET_MAX_CPU_TIME), MSEC);
	assert_int_equal(spec_number(&spec, SET_STOP_GRACE), 250 * MSEC);
	assert_int_equal(spec_number(&spec, SET_MAX_LIFETIME), SECOND * 86400 * 36500);
	assert_string_equal(text_nanoseconds(60500 * MSEC).text, "1m0.5s");
	fixture_refuse("rules = ({ users = \"*\"; idle_timeout = \"1.5s\"; });", "whole seconds");
	fixture_refuse("rules = ({ users = \"*\"; timeout = \"0ms\"; });", "not a duration");
	fixture_refuse("rules = ({ users = \"*\"; timeout = \"36501d\"; });",
		       "36501d is out of range (1s to 36500d)");
	fixture_refuse("rules = ({ users = \"*\"; timeout = \"999999d\"; });", "too large");
}

static void zero_is_off_except_where_it_is_literal(void **state)
{
	AUTO_SPEC struct spec spec;

	(void)state;
	fixture_confine("max_processes = 0; max_tasks = \"unlimited\"; max_memory = \"0M\";"
			"max_core_size = 0; nice = 0; stop_grace = 0; max_cpu = \"150%\";",
			&spec);
	assert_false(spec_limited(&spec, SET_MAX_PROCESSES));
	assert_false(spec_limited(&spec, SET_MAX_TASKS));
	assert_false(spec_limited(&spec, SET_MAX_MEMORY));
	assert_int_equal(spec_number(&spec, SET_MAX_CORE_SIZE), 0);
	assert_int_equal(spec_number(&spec, SET_NICE), 0);
	assert_int_equal(spec_number(&spec, SET_STOP_GRACE), 0);
	assert_int_equal(spec_number(&spec, SET_MAX_CPU), 150);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(sizes),
		policy_test(durations),
		policy_test(times),
		policy_test(the_callers_time_zone_cannot_move_a_deadline),
		policy_test(any_size_is_exact_or_too_large),
		policy_test(any_duration_reads_back),
		policy_test(only_some_settings_take_a_fraction),
		policy_test(zero_is_off_except_where_it_is_literal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
