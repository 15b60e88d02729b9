/* Rules in time, on a host in Berlin: in 2027 its clocks change on 28 March and 31 October. */
#include "policy_fixture.h"

#include <sched.h>
#include <sys/mount.h>

#include "launch/builder/userns.h"
#include "lib/base/mount.h"
#include "lib/policy/rules.h"
#include "lib/spec/units.h"

/* The host's zone is /etc/localtime alone, so the tests get an /etc of their own. */
static bool has_own_etc(void)
{
	return (geteuid() == 0 || userns_enter() == 0) && mount_unshare() == 0 &&
	       mount("etc", "/etc", "tmpfs", 0, NULL) == 0;
}

static int move_to_berlin(void **state)
{
	(void)state;
	if (symlink("/usr/share/zoneinfo/Europe/Berlin", "/etc/localtime") < 0)
		return -1;
	return setenv("TZ", "Pacific/Auckland", 1);
}

/* As in the chroots and containers where packages are built. */
static void no_zone_can_be_set(void **state)
{
	(void)state;
	print_message("the tests of times need a mount namespace\n");
	skip();
}

static int64_t at(const char *text)
{
	struct error err;
	int64_t when = 0;

	assert_int_equal(units_one_time(text, &when, &err), 0);
	return when;
}

static struct schedule hours(const char *text)
{
	struct schedule schedule = { 0 };
	struct error err;

	assert_int_equal(schedule_add_hours(&schedule, text, &err), 0);
	return schedule;
}

static void stretches_start_and_end_by_the_clock_on_the_wall(void **state)
{
	static const struct {
		const char *hours, *since, *until, *again;
	} cases[] = {
		{ "Mon-Fri 08:00-18:00", "2027-01-15 08:00", "2027-01-15 18:00",
		  "2027-01-18 08:00" },
		{ "sunday 22:00 - 6:00", "2027-01-17 22:00", "2027-01-18 06:00",
		  "2027-01-24 22:00" },
		{ "Fri-Mon", "2027-01-15 00:00", "2027-01-19 00:00", "2027-01-22 00:00" },
		{ "Sat, Sun 12:00-24:00", "2027-01-16 12:00", "2027-01-17 00:00",
		  "2027-01-17 12:00" },
		{ "22:00-06:00", "2027-03-27 21:00Z", "2027-03-28 04:00Z", "2027-03-28 20:00Z" },
		{ "02:30-04:00", "2027-03-28 01:00Z", "2027-03-28 02:00Z", "2027-03-29 00:30Z" },
		{ "Sun 02:10-02:20", "2027-03-21 02:10", "2027-03-21 02:20", "2027-04-04 02:10" },
		{ "01:00-02:30", "2027-10-30 23:00Z", "2027-10-31 00:30Z", "2027-10-31 01:00Z" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct schedule schedule = hours(cases[i].hours);
		int64_t since = at(cases[i].since), until = at(cases[i].until);

		assert_false(schedule_covers(&schedule, since - 1));
		assert_true(schedule_covers(&schedule, since));
		assert_int_equal(schedule_next(&schedule, since - 1), since);
		assert_int_equal(schedule_next(&schedule, since), until);
		assert_int_equal(schedule_since(&schedule, since), since);
		assert_int_equal(schedule_since(&schedule, until - 1), since);
		assert_int_equal(schedule_next(&schedule, until), at(cases[i].again));
	}
}

static void the_next_change_is_the_first_that_a_search_finds(void **state)
{
	const int64_t tick = 1800;

	(void)state;
	for (int round = 0; round < 60; round++) {
		int64_t start = at(round % 2 ? "2027-03-26 00:00" : "2027-10-29 00:00");
		int64_t when = start + tick * (int64_t)fixture_random(150), found = when;
		uint64_t first = fixture_random(48), last = (first + 1 + fixture_random(47)) % 48;
		struct schedule schedule;
		char text[32];

		text_format(text, sizeof(text), "Sat-Sun %d:%d0-%d:%d0", (int)first / 2,
			    (int)first % 2 * 3, (int)last / 2, (int)last % 2 * 3);
		schedule = hours(text);
		schedule.from = start + tick * (int64_t)fixture_random(100);
		schedule.until = schedule.from + tick * (int64_t)(1 + fixture_random(100));
		while (found <= schedule.until &&
		       schedule_covers(&schedule, found) == schedule_covers(&schedule, when))
			found += tick;
		assert_int_equal(schedule_next(&schedule, when),
				 found > schedule.until ? 0 : found);
	}
}

static void hours_that_cover_the_week_never_change(void **state)
{
	struct schedule schedule = hours("00:00-24:00");

	(void)state;
	assert_int_equal(schedule_next(&schedule, at("2027-03-27 12:00")), 0);
	assert_int_equal(schedule_since(&schedule, at("2027-03-29 12:00")), 0);
}

static void a_final_rule_takes_over_for_its_time(void **state)
{
	static const struct {
		const char *when, *since, *next;
		int64_t nice;
	} cases[] = {
		{ "2027-01-15 08:59", NULL, "2027-01-15 09:00", 1 },
		{ "2027-01-15 09:00", "2027-01-15 09:00", "2027-01-15 14:00", 2 },
		{ "2027-01-15 14:00", NULL, NULL, 1 },
	};
	struct problems problems = { 0 };
	struct policy *policy;
	struct error err;

	(void)state;
	fixture_write(POLICY_FILE,
		      "rules = ({ uids = 50000; nice = 1; },\n{ uids = 50000; nice = 2; final = "
		      "true; },\n{ uids = 7; }, { groups = [\"last year\"]; });");
	policy = policy_load(POLICY_FILE, 0, &problems);
	policy->rules[1].schedule.from = at("2027-01-15 09:00");
	policy->rules[1].schedule.until = at("2027-01-15 14:00");
	policy->rules[2].schedule = hours("10:00-11:00");
	policy->rules[3].schedule.until = at("2026-07-01 00:00");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_SPEC struct spec spec;

		fixture_account(&spec);
		assert_int_equal(policy_resolve_at(policy, &spec, at(cases[i].when), &err),
				 VERDICT_CONFINED);
		assert_int_equal(spec_number(&spec, SET_NICE), cases[i].nice);
		assert_int_equal(spec.timing.next_change, cases[i].next ? at(cases[i].next) : 0);
		assert_int_equal(spec.timing.final_since, cases[i].since ? at(cases[i].since) : 0);
		assert_string_equal(spec.timing.final_rule ? spec.timing.final_rule : "",
				    cases[i].since ? "p.conf:2" : "");
	}
	policy_free(policy);
}

static void unclear_times_are_errors(void **state)
{
	static const char *const garbled[] = { "",
					       "Mo",
					       "Mon-",
					       "Mon 8-18",
					       "08:00",
					       "08:60-09:00",
					       "24:00-01:00",
					       "08:00-24:01",
					       "08:00-08:00",
					       "Mon 08:00-09:00 x" };
	struct schedule schedule = { 0 };
	struct error err;
	int64_t when;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(garbled); i++)
		assert_int_equal(schedule_add_hours(&schedule, garbled[i], &err), -1);
	assert_int_equal(units_one_time("2027-10-31 02:30", &when, &err), -1);
	assert_contains(err.text, "is ambiguous");
	assert_int_equal(at("2027-10-31 02:30 +0100") - at("2027-10-31 02:30 +0200"), 3600);
	assert_int_equal(at("2027-10-31 03:00") - at("2027-10-31 01:59"), 7260);
	fixture_refuse("rules = ({ users = [\"a\"];\nfrom = \"2027-03-28 02:30\"; });",
		       ":2: from: there is no such time");
	fixture_refuse("rules = ({ users = [\"a\"];\nuntil = \"2027-10-31 02:00\"; });",
		       ":2: until: \"2027-10-31 02:00\" is ambiguous");
	fixture_refuse("rules = ({ users = [\"a\"]; from = \"2027-02-01 09:00\";\nuntil = "
		       "\"2027-02-01 09:00\"; });",
		       ":2: until: it is not after from");
	fixture_refuse("rules = ({ users = [\"a\"]; hours = [\"Mon\",\n\"Fry\"]; });",
		       ":2: hours: \"Fry\" is not like");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(stretches_start_and_end_by_the_clock_on_the_wall),
		policy_test(the_next_change_is_the_first_that_a_search_finds),
		policy_test(hours_that_cover_the_week_never_change),
		policy_test(a_final_rule_takes_over_for_its_time),
		policy_test(unclear_times_are_errors),
	};
	const struct CMUnitTest skipped[] = { cmocka_unit_test(no_zone_can_be_set) };

	if (!has_own_etc())
		return cmocka_run_group_tests(skipped, NULL, NULL);
	return cmocka_run_group_tests(tests, move_to_berlin, NULL);
}
