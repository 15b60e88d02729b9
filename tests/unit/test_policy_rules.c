/* Who is matched, and which setting wins. */
#include "policy_fixture.h"

#include "lib/base/text.h"
#include "lib/spec/path.h"

#define ANN "users = [\"ann\"];"
#define GONE "groups = [\"no such group@ad.example\"];"
#define MAX_RULES 8

static void verdicts(void **state)
{
	static const struct {
		const char *text;
		enum verdict verdict;
	} cases[] = {
		{ "defaults = { nice = 1; };", VERDICT_UNMATCHED },
		{ "rules = ({ users = [\"anna\", \"Ann\"]; groups = [\"daemon\"]; });",
		  VERDICT_UNMATCHED },
		{ "rules = ({ users = []; });", VERDICT_UNMATCHED },
		{ "rules = ({ users = [\"*\"]; });", VERDICT_CONFINED },
		{ "rules = ({ groups = [\"root\"]; });", VERDICT_CONFINED },
		{ "rules = ({ groups = [\"root\"]; exempt = true; }, { users = [\"*\"]; });",
		  VERDICT_EXEMPT },
		{ "rules = ({" ANN "exempt = false; }, { groups = [\"root\"]; exempt = true; });",
		  VERDICT_CONFINED },
		{ "rules = ({" ANN "exempt = true; }, { users = [\"*\"]; final = true; });",
		  VERDICT_CONFINED },
		/* A group that is gone refuses everyone who might be confined by it. */
		{ "rules = ({" GONE "});", VERDICT_ERROR },
		{ "rules = ({" ANN "}, {" GONE "});", VERDICT_ERROR },
		{ "rules = ({" GONE "missing_ok = true; });", VERDICT_UNMATCHED },
		{ "rules = ({" ANN "exempt = true; }, {" GONE "});", VERDICT_EXEMPT },
		{ "rules = ({" ANN "exempt = true; }, {" GONE "final = true; });", VERDICT_ERROR },
		{ "rules = ({ users = [\"*\"]; exempt = true; }, {" GONE "exempt = false; });",
		  VERDICT_ERROR },
		{ "rules = ({" ANN "max_disk = 1; }, { users = [\"bob\"]; workdir = \"/srv\"; });",
		  VERDICT_ERROR },
		{ "state_dir = \"/srv/s\"; rules = ({" ANN "workdir = \"/srv\"; });",
		  VERDICT_ERROR },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_SPEC struct spec spec;
		struct error err;

		if (fixture_resolve(cases[i].text, &spec, &err) != cases[i].verdict)
			assert_string_equal(cases[i].text, "(another verdict)");
	}
}

static void root_and_system_accounts_are_outside_the_wildcard(void **state)
{
	struct problems problems = { 0 };
	AUTO_SPEC struct spec spec;
	struct policy *policy;
	struct error err;

	(void)state;
	fixture_write(POLICY_FILE, "rules = ({ users = [\"*\", \"root\"]; });");
	policy = policy_load(POLICY_FILE, 0, &problems);
	fixture_account(&spec);
	spec.account.uid = 1;
	assert_int_equal(policy_resolve(policy, &spec, &err), VERDICT_UNMATCHED);
	spec_free(&spec);
	assert_int_equal(account_by_name(&spec.account, "root", &err), 0);
	assert_int_equal(policy_resolve(policy, &spec, &err), VERDICT_EXEMPT);
	policy_free(policy);
}

static void a_rule_is_its_profile_then_its_keys_then_add(void **state)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	(void)state;
	fixture_write("p.d/z.conf", "profiles = { p = { nice = 1; max_tasks = 9;"
				    "fs_readable = [\"/a\"]; fs_writable = [\"~\"]; }; };");
	assert_int_equal(
		fixture_resolve("rules = ({ add = { fs_readable = [\"/c\", \"/b/\"];\n"
				"fs_writable = [\"/h/%u\"]; tcp_bind = [80, \"7-9\", 8]; };\n"
				"nice = 2; fs_readable = [\"/b\"]; profile = \"p\";" ANN "});",
				&spec, &err),
		VERDICT_CONFINED);
	assert_int_equal(spec_number(&spec, SET_NICE), 2);
	assert_int_equal(spec_number(&spec, SET_MAX_TASKS), 9);
	assert_string_equal(fixture_shown(&spec, SET_FS_READABLE), "/b, /c");
	assert_string_equal(fixture_shown(&spec, SET_FS_WRITABLE), "/home/ann, /h/ann");
	assert_string_equal(fixture_shown(&spec, SET_TCP_BIND), "7-9,80");
	assert_string_equal(spec_value(&spec, SET_FS_WRITABLE)->source, "p.d/z.conf:1");
	assert_string_equal(spec_value(&spec, SET_FS_WRITABLE)->added_at[0], "p.conf:2");
}

static void a_later_rule_can_lift_a_setting(void **state)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	(void)state;
	assert_int_equal(
		fixture_resolve(
			"defaults = { tcp_bind = [1]; deny_login = \"no\"; tcp_connect = [1];"
			"gpu_devices = [0]; }; rules = ({" ANN "tcp_bind = \"all\";"
			"deny_login = false; tcp_connect = []; gpu_devices = \"all\";"
			"add = { tcp_bind = [2]; gpu_devices = [1]; }; });",
			&spec, &err),
		VERDICT_CONFINED);
	assert_false(spec_value(&spec, SET_TCP_BIND)->given);
	assert_null(spec_value(&spec, SET_DENY_LOGIN)->text);
	assert_string_equal(fixture_shown(&spec, SET_TCP_CONNECT), "none");
	assert_string_equal(fixture_shown(&spec, SET_GPU_DEVICES), "all");
}

static void at_least_raises_what_is_lower_in_its_step(void **state)
{
#define GROUP(text) "{ groups = [\"root\"]; " text " },"
#define LEAST(text) GROUP("at_least = { " text " };")
#define FULL "fs_base = \"full\"; fs_writable = [\"~\"];"
	static const struct {
		const char *rules;
		enum setting_id id;
		const char *shown;
	} cases[] = {
		{ LEAST("max_tasks = 9;") GROUP("max_tasks = 5;"), SET_MAX_TASKS, "9" },
		{ GROUP("max_tasks = 12;") LEAST("max_tasks = 9;"), SET_MAX_TASKS, "12" },
		{ LEAST("max_processes = 99;") LEAST("max_processes = 70;"), SET_MAX_PROCESSES,
		  "99" },
		{ LEAST("max_processes = 0;") GROUP("max_processes = 5;"), SET_MAX_PROCESSES,
		  "unlimited" },
		{ LEAST("max_memory = \"1G\";"), SET_MAX_MEMORY, "unlimited" },
		{ LEAST("max_tasks = 9;") "{" ANN "max_tasks = 5; }", SET_MAX_TASKS, "5" },
		{ LEAST("max_tasks = 9;") "{ users = [\"*\"]; max_tasks = 5; }", SET_MAX_TASKS,
		  "9" },
		{ LEAST("max_tasks = 9;") GROUP("final = true; max_tasks = 5;"), SET_MAX_TASKS,
		  "5" },
		{ GROUP("final = true; at_least = { max_tasks = 9; };")
			  GROUP("final = true; max_tasks = 5;"),
		  SET_MAX_TASKS, "9" },
		{ GROUP("until = \"2020-01-01 00:00\"; at_least = { max_tasks = 9; };")
			  GROUP("max_tasks = 5;"),
		  SET_MAX_TASKS, "5" },
		{ LEAST("max_cpu = 200;") GROUP("max_cpu = 50;"), SET_MAX_CPU, "200%" },
		{ LEAST("timeout = \"2h\";") GROUP("timeout = \"1h\";"), SET_TIMEOUT, "2h" },
		{ LEAST("not_after = \"unlimited\";") GROUP("not_after = \"2030-01-01 00:00\";"),
		  SET_NOT_AFTER, "never" },
		{ LEAST("max_swap = \"1G\";") GROUP("max_swap = 0;"), SET_MAX_SWAP, "1G" },
		{ LEAST("cpu_burst = \"1m\";"), SET_CPU_BURST, "1m" },
		{ LEAST("cpu_burst = 0;") GROUP("cpu_burst = \"1m\";"), SET_CPU_BURST, "1m" },
		{ LEAST("weight = 50;"), SET_WEIGHT, "100" },
		{ LEAST("private_tmp = \"1G\";"), SET_PRIVATE_TMP, "off" },
		{ LEAST("private_tmp = \"1G\";") "{" ANN FULL "}", SET_PRIVATE_TMP, "1G" },
		{ LEAST("private_tmp = \"1M\";") GROUP(FULL), SET_PRIVATE_TMP, "256M" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_SPEC struct spec spec;
		struct error err;
		char text[512];

		text_format(text, sizeof(text), "rules = (%s);", cases[i].rules);
		assert_int_equal(fixture_resolve(text, &spec, &err), VERDICT_CONFINED);
		if (strcmp(fixture_shown(&spec, cases[i].id), cases[i].shown) != 0)
			assert_string_equal(text, fixture_shown(&spec, cases[i].id));
	}
}

/* The model: of the matching rules that count, the greatest (closeness, position) wins. */
static void random_policies_follow_the_order_of_precedence(void **state)
{
	static const char *const whom[] = { "users = [\"bob\"];", "users = [\"*\"];",
					    "groups = [\"root\"];", ANN };

	(void)state;
	for (int round = 0; round < 2000; round++) {
		char text[2048] = "defaults = { max_tasks = 1000; }; rules = (";
		uint64_t best[2] = { 0, 0 }, count = fixture_random(MAX_RULES), winner;
		bool matched[2] = { false, false };
		AUTO_SPEC struct spec spec;
		struct error err;

		for (uint64_t i = 0; i < count; i++) {
			uint64_t closeness = fixture_random(4),
				 mark = closeness * MAX_RULES + i + 1;
			bool final = fixture_random(5) == 0, sets = fixture_random(3) != 0;

			text_format(text + strlen(text), sizeof(text) - strlen(text),
				    "{ %s final = %s; %s = %d; },", whom[closeness],
				    final ? "true" : "false", sets ? "max_tasks" : "max_cpu",
				    (int)mark);
			matched[final] |= closeness > 0;
			if (closeness > 0 && sets)
				best[final] = MAX(best[final], mark);
		}
		text_format(text + strlen(text), sizeof(text) - strlen(text), ");");
		assert_int_equal(fixture_resolve(text, &spec, &err),
				 matched[0] || matched[1] ? VERDICT_CONFINED : VERDICT_UNMATCHED);
		winner = best[matched[1]];
		if (matched[0] || matched[1])
			assert_int_equal(spec_number(&spec, SET_MAX_TASKS), winner ? winner : 1000);
	}
}

static void ten_thousand_rules_and_profiles(void **state)
{
	AUTO_FREE char *text = NULL;
	AUTO_SPEC struct spec spec;
	struct error err;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	(void)state;
	fprintf(out, "profiles = {\n");
	for (int i = 1; i <= 10000; i++)
		fprintf(out, "p%d = { max_tasks = %d; tcp_bind = \"1-65535\"; };\n", i, i);
	fprintf(out, "}; rules = (\n");
	for (int i = 1; i <= 10000; i++)
		fprintf(out,
			"{ groups = [\"root\"]; profile = \"p%d\"; add = { fs_denied = [\"/%d\"]; "
			"}; },\n",
			i, i);
	fprintf(out, ");");
	assert_int_equal(fclose(out), 0);
	assert_int_equal(fixture_resolve(text, &spec, &err), VERDICT_CONFINED);
	assert_string_equal(spec_value(&spec, SET_MAX_TASKS)->source, "p.conf:10001");
	assert_int_equal(spec_value(&spec, SET_FS_DENIED)->count, 10000);
	assert_int_equal(spec_value(&spec, SET_TCP_BIND)->count, 65535);
}

static void odd_accounts_cannot_escape_a_path(void **state)
{
	static const struct {
		const char *name, *home, *path, *expanded;
	} cases[] = {
		{ "a b@ad", "/h//a/", "~/x/%u.%u", "/h/a/x/a b@ad.a b@ad" },
		{ "%u", "/h/%u", "~/%u", "/h/%u/%u" },
		{ "..", "/h", "/srv/%u", NULL },
		{ ".", "/h", "/srv/%u", NULL },
		{ "a/b", "/h", "/srv/%u", NULL },
		{ "a", "", "~/x", NULL },
		{ "a", "/h/../etc", "~", NULL },
		{ "a", "/", "~", NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct account account = { .name = (char *)cases[i].name,
					   .home = (char *)cases[i].home };
		char path[PATH_MAX];
		struct error err;

		assert_int_equal(path_expand(path, sizeof(path), cases[i].path, &account, &err),
				 cases[i].expanded ? 0 : -1);
		if (cases[i].expanded)
			assert_string_equal(path, cases[i].expanded);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(verdicts),
		policy_test(root_and_system_accounts_are_outside_the_wildcard),
		policy_test(a_rule_is_its_profile_then_its_keys_then_add),
		policy_test(a_later_rule_can_lift_a_setting),
		policy_test(at_least_raises_what_is_lower_in_its_step),
		policy_test(random_policies_follow_the_order_of_precedence),
		policy_test(ten_thousand_rules_and_profiles),
		policy_test(odd_accounts_cannot_escape_a_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
