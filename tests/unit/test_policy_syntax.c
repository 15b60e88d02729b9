/* The text of a policy: what libconfig would misread, and what editors do to files. */
#include "policy_fixture.h"

#define RULE(settings) "rules = (\n{ users = [\"ann\"];\n" settings "\n}\n);\n"

static void every_spelling_of_one_policy_reads_alike(void **state)
{
	static const char *const spellings[] = {
		RULE("max_open_files = 10;"),
		RULE("max_open_files = 010;"),
		RULE("max_open_files = 10L;"),
		RULE("max_open_files = 0xA;"),
		RULE("max_open_files: \"10\""),
		RULE("/* \" */ max_open_files\t=\t10, # it's \" \u201c"),
		"\xef\xbb\xbf" RULE("max_open_files = 10;"),
		"rules = (\r\n{ users = [\"ann\"]; # one\r\nmax_open_files = 10;\r\n});\r\n",
		"rules = (\r{ users = [\"ann\"]; # one\rmax_open_files = 10;\r});\r",
		"rules = (\n{ users = [\"ann\",];\nmax_open_files = 10; },\n); # no newline",
		"rules = [\n{ users = (\"a\\x6en\");\nmax_open_files = 10; }] // no newline",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		AUTO_SPEC struct spec spec;
		struct error err;

		assert_int_equal(fixture_resolve(spellings[i], &spec, &err), VERDICT_CONFINED);
		assert_int_equal(spec_number(&spec, SET_MAX_OPEN_FILES), 10);
		assert_string_equal(spec_value(&spec, SET_MAX_OPEN_FILES)->source, "p.conf:3");
	}
}

static void large_numbers_keep_their_value(void **state)
{
	AUTO_SPEC struct spec spec;

	(void)state;
	fixture_confine("max_memory = 4294967296; max_file_size = 2147483648;"
			"max_address_space = 0x200000000;",
			&spec);
	assert_int_equal(spec_number(&spec, SET_MAX_MEMORY), 4 * GIB);
	assert_int_equal(spec_number(&spec, SET_MAX_FILE_SIZE), 2 * GIB);
	assert_int_equal(spec_number(&spec, SET_MAX_ADDRESS_SPACE), 8 * GIB);
}

static void mistakes_are_named_with_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ RULE("/* open"), ":3: the comment that starts here" },
		{ RULE("nice = 1;\""), ":3: a string is not closed" },
		{ RULE("fs_readable = [ \"/usr\" \"/etc\" ];"), ":3: a comma is missing" },
		{ "rules = ({users=[\"a\"]}\n{users=[\"b\"]})", ":2: a comma is missing" },
		{ "\n@include \"/tmp\"\n",
		  ":2: @include is not supported; put the file in /etc/sandlock.d" },
		{ RULE("max_memory = \u201c1G\u201d;"), ":3: a curly quote" },
		{ RULE("max_memory = \"1G\u201d;"), ":3: a curly quote" },
		{ RULE("max_memory = '1G';"), ":3: a single quote" },
		{ RULE("max_memory\u00a0= 1;"), ":3: a no-break space" },
		{ RULE("max_memory = 512M;"), ":3: max_memory: 512M needs quotes" },
		{ RULE("enforce = yes;"), ":3: enforce: write true or false" },
		{ RULE("max_memory = ;"), ":3: syntax error: max_memory has no value" },
		{ RULE("max_memory \"1G\";"), ":3: syntax error: = is missing" },
		{ RULE("nice = 1; nice = 2;"), ":3: duplicate" },
		{ RULE("workdir = \"/srv\\x00/x\";"), ":3: a string has a control character" },
		{ RULE("max_memory = \"\\x01"
		       "5\";"),
		  ":3: a string has a control character" },
		{ RULE("max_memory = 99999999999999999999;"),
		  ":3: max_memory: 99999999999999999999 is too large" },
		{ RULE("max_tasks = 4294967360;"), ":3: max_tasks: 4294967360 is out of range" },
		{ RULE("max_memory = -1;"), ":3: max_memory: -1 is negative" },
		{ RULE("max_memory = true;"), ":3: max_memory: wrong type" },
		{ RULE("max_processes = 1.5;"),
		  ":3: max_processes: \"1.5\" is not a whole number" },
		{ RULE("fs_readable = \"/usr\";"), ":3: fs_readable: wrong type" },
		{ RULE("fs_readable = [\n\"/usr\",\n\"etc\"\n\n];"),
		  ":5: fs_readable: \"etc\" must start" },
		{ RULE("fs_denied = [\"/home/*/x\"];"), "no wildcards" },
		{ RULE("fs_denied = [\"/home/$USER\"];"), "are expanded" },
		{ RULE("fs_denied = [\"~/../bob\"];"), "has \"..\"" },
		{ RULE("fs_denied = [\"~bob\"];"), "must start with / or ~/" },
		{ RULE("cpu_cores = 2;"), ":3: cpu_cores: wrong type" },
		{ RULE("cpu_cores = [];"), ":3: cpu_cores: nothing could run" },
		{ RULE("cpu_cores = [1024];"), "out of range (0 to 1023)" },
		{ RULE("tcp_bind = \"9-1\";"), "runs backwards" },
		{ RULE("nice = 20;"), "out of range (-20 to 19)" },
		{ RULE("max_logins = 0;"), ":3: max_logins: 0 is ambiguous" },
		{ RULE("network = \"off\";"), "is not one of \"host\", \"none\"" },
		{ RULE("deny_syscalls = [\"ptrce\"];"), "\"ptrce\" is not a system call" },
		{ RULE("best_effort = [\"tcp_bnd\"];"), "did you mean tcp_bind?" },
		{ RULE("workdir = \"/etc/\";"), "/etc is a system folder" },
		{ RULE("on_exec = ({ program = \"/bin/x\"; });"), "narrows nothing" },
		{ RULE("on_exec = ({ nice = 1; });"), "nice is not one of program" },
		{ RULE("add = { nice = 1; };"), "nice is not a list" },
		{ RULE("at_least = { nice = 1; };"), "at_least cannot raise it" },
		{ RULE("at_least = { network = \"host\"; };"), "network is not a limit" },
		{ RULE("at_least = { cpu_cores = [1]; };"), "move it from at_least to add" },
		{ RULE("at_least = { max_memroy = 1; };"), "did you mean max_memory?" },
		{ RULE("at_least = \"4G\";"), "expected settings in { }" },
		{ RULE("atleast = { };"), "did you mean at_least?" },
		{ "defaults = { at_least = { }; };", "at_least belongs directly in a rule" },
		{ RULE("max_memroy = 1;"),
		  ":3: unknown setting max_memroy; did you mean max_memory?" },
		{ RULE("group = [\"a\"];"), "did you mean groups?" },
		{ RULE("groups = [\"a, b\"];"), "looks like several names" },
		{ RULE("groups = [\"AD\\teachers\"];"), "write a backslash as" },
		{ "rules = ({ users = [\"@staff\"]; });", "write groups = [ \"staff\" ]" },
		{ "rules = ({ users = [\"stud*\"]; });", "the only wildcard" },
		{ "rules = ({ users = [\"ann \"]; });", "stray space" },
		{ "rules = (\n{ nice = 1; });", ":2: the rule names nobody" },
		{ "profiles = { a.b = {}; };", "a.b cannot be a name" },
		{ "profiles = { 1234 = {}; };", "1234 cannot be a name" },
		{ "profiles = { student = {}; };" RULE("profile = \"studnet\";"),
		  ":3: unknown profile \"studnet\"; did you mean student?" },
		{ "rule = ();", "did you mean rules?" },
		{ "max_memory = 1;", "belongs in defaults, a profile or a rule" },
		{ "state_dir = \"~/x\";", "expected the absolute path" },
		{ "\nrules = (\n\n", ":2: syntax error: this ( is never closed" },
		{ "rules = ((((((((((((((((((((", "nested too deeply" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		fixture_refuse(cases[i][0], cases[i][1]);
}

static void files_that_are_not_text_are_named(void **state)
{
	(void)state;
	fixture_write_bytes(POLICY_FILE, "\xff\xfer\0u\0", 6);
	assert_contains(fixture_problems(POLICY_FILE, 0), "UTF-16");
	fixture_write_bytes(POLICY_FILE, "r\0u\0l\0", 6);
	assert_contains(fixture_problems(POLICY_FILE, 0), "UTF-16");
	fixture_write_bytes(POLICY_FILE, "# a\n\0rules", 10);
	assert_contains(fixture_problems(POLICY_FILE, 0), "p.conf:2: a NUL byte");
	fixture_write(POLICY_FILE, "");
	assert_contains(fixture_problems(POLICY_FILE, 0), "p.conf:1: the file is empty");
	fixture_write_bytes(POLICY_FILE, "\0\0 \n\0", 5);
	assert_contains(fixture_problems(POLICY_FILE, 0), "p.conf:1: the file is empty");
	fixture_write(POLICY_FILE, "#");
	assert_string_equal(fixture_problems(POLICY_FILE, 0), "");
}

static void all_errors_come_at_once_and_in_order(void **state)
{
	static const char *const places[] = { "p.conf:3:", "p.conf:4:", "p.conf:10:",
					      "p.d/a.conf:1:" };
	const char *line;

	(void)state;
	fixture_write(POLICY_FILE,
		      RULE("profile = \"x\";\nnice = 99;\n\n\n\n\n\nmax_memory = 1G;"));
	fixture_write("p.d/a.conf", "defaults = { enforce = 1; };");
	line = fixture_problems(POLICY_FILE, 0);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		assert_memory_equal(line, places[i], strlen(places[i]));
		line = strchr(line, '\n') + 1;
	}
	assert_string_equal(line, "");
}

/* Whatever is left of it, it loads or is refused with a place; the sanitizers watch the rest. */
static void damaged_policies_are_refused_or_read(void **state)
{
	static const char whole[] =
		"defaults = { nice = 0x5; }; /* c */ profiles = { p = { max_cpu = \"5%\"; }; "
		"};\n" RULE("profile = \"p\"; add = { tcp_bind = [1, \"2-9\"]; }; final = true; "
			    "on_exec = ({ program = \"~/x\"; max_memory = \"1.5G\"; });");
	static const char damage[] = "\"\\/*#{}()[],;=:\n\r@0-.L \x01\xe2";
	size_t refused = 0;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		char text[sizeof(whole)];
		const char *problems;

		memcpy(text, whole, sizeof(whole));
		for (uint64_t hits = 1 + fixture_random(3); hits > 0; hits--)
			text[fixture_random(sizeof(whole) - 1)] =
				damage[fixture_random(sizeof(damage))];
		fixture_write(POLICY_FILE, text);
		problems = fixture_problems(POLICY_FILE, 0);
		refused += problems[0] != '\0';
		if (problems[0])
			assert_in_range(problems[strlen("p.conf:")], '1', '9');
	}
	assert_in_range(refused, 2500, 4999);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(every_spelling_of_one_policy_reads_alike),
		policy_test(large_numbers_keep_their_value),
		policy_test(mistakes_are_named_with_their_line),
		policy_test(files_that_are_not_text_are_named),
		policy_test(all_errors_come_at_once_and_in_order),
		policy_test(damaged_policies_are_refused_or_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
