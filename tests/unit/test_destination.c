/* Destinations: what each spelling covers, and what each mistake is told. */
#include "policy_fixture.h"

#include "launch/network/names.h"
#include "lib/base/clock.h"
#include "lib/base/destination.h"

static struct destination parsed(const char *text)
{
	char name[HOST_NAME_SIZE];
	struct destination to;
	struct error err;

	assert_int_equal(destination_parse(text, &to, name, &err), 0);
	assert_string_equal(name, "");
	return to;
}

static void each_spelling_covers_its_own_and_no_more(void **state)
{
	static const char *const cases[][3] = {
		{ "10.0.0.0/8", "tcp:10.255.255.255:1", "tcp:11.0.0.0:1" },
		{ "10.0.0.128/25:80", "udp:10.0.0.128:80", "udp:10.0.0.127:80" },
		{ "0.0.0.0/0", "tcp:[::ffff:1.2.3.4]:1", "tcp:[::1]:1" },
		{ "::/0", "tcp:[::1]:1", "tcp:1.2.3.4:1" },
		{ "::ffff:10.0.0.0/104", "tcp:10.1.2.3:1", "tcp:11.1.2.3:1" },
		{ "[2001:db8::1]:443", "tcp:[2001:db8::1]:443", "tcp:[2001:db8::1]:444" },
		{ "[2001:db8::]/33:80", "tcp:[2001:db8:7fff::]:80", "tcp:[2001:db8:8000::]:80" },
		{ "[2001:db8::/32]:80", "tcp:[2001:db8::9]:80", "tcp:[2001:db9::]:80" },
		{ "UDP:10.0.0.53:53", "udp:10.0.0.53:53", "tcp:10.0.0.53:53" },
		{ "*:8000-8999", "tcp:[::1]:8999", "tcp:[::1]:9000" },
		{ "tcp:*", "tcp:1.2.3.4:65535", "udp:1.2.3.4:65535" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct destination range = parsed(cases[i][0]);
		struct destination inside = parsed(cases[i][1]), outside = parsed(cases[i][2]);
		struct destination again = parsed(destination_text(&inside).text);

		assert_true(destination_covers(&range, &inside));
		assert_false(destination_covers(&range, &outside));
		assert_memory_equal(&again, &inside, sizeof(again));
	}
}

static void a_name_is_kept_for_the_resolver(void **state)
{
	char name[HOST_NAME_SIZE];
	struct destination to;
	struct error err;

	(void)state;
	assert_int_equal(destination_parse("tcp:1st-mirror.example.:80", &to, name, &err), 0);
	assert_string_equal(name, "1st-mirror.example.");
	assert_int_equal(to.first_port, 80);
}

static void each_mistake_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "", "no address" },
		{ "443", "no address" },
		{ "10.0.0.256", "no address" },
		{ "010.0.0.1", "no address" },
		{ "a..b", "no address" },
		{ "a.example, b.example", "no address" },
		{ "a; flush ruleset", "no address" },
		{ "10.0.0.5/8", "starts at 10.0.0.0" },
		{ "10.0.0.0/33", "0 to 32" },
		{ "::/", "0 to 128" },
		{ "a.example/24", "only an address" },
		{ "a.example:0", "1 to 65535" },
		{ "a.example:65536", "1 to 65535" },
		{ "a.example:9-8", "rising" },
		{ "a.example:https", "a port is a number" },
		{ "*.example", "wildcard" },
		{ "https://a.example", "not a URL" },
		{ "sctp:10.0.0.1:1", "tcp: or udp:" },
		{ "[10.0.0.1]:80", "no IPv6 address" },
		{ "[::1]80", "after ]" },
		{ "[::1", "no IPv6 address" },
	};
	struct error err;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(destination_check(cases[i][0], &err), -1);
		if (!strstr(err.text, cases[i][1]))
			assert_string_equal(err.text, cases[i][1]);
	}
}

static void an_address_counts_for_two_minutes_after_it_was_last_given(void **state)
{
	static struct net_rules rules = { .request = { .count = 1, .rules[0].named = true } };
	static struct names names;
	const struct destination old = parsed("tcp:10.0.0.1:1"), recent = parsed("tcp:10.0.0.2:1");
	const struct destination present = parsed("tcp:127.0.0.1:1");

	(void)state;
	/* A number, so that no name server is asked. */
	rules.origins[0] = (struct net_origin){ SET_NET_ALLOW, .name = (char[]){ "127.0.0.1" } };
	rules.request.answers =
		(struct firewall_answers){ 2, { { 0, old.address }, { 0, recent.address } } };
	names.seen[0] = clock_now() - 121 * SECOND;
	names.seen[1] = clock_now() - 60 * SECOND;
	names_look_up(&names, &rules, clock_now() + 30 * SECOND);
	assert_int_equal(net_rules_find(&rules, &old), -1);
	assert_int_equal(net_rules_find(&rules, &recent), 0);
	assert_int_equal(net_rules_find(&rules, &present), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spelling_covers_its_own_and_no_more),
		cmocka_unit_test(a_name_is_kept_for_the_resolver),
		cmocka_unit_test(each_mistake_is_named),
		cmocka_unit_test(an_address_counts_for_two_minutes_after_it_was_last_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
