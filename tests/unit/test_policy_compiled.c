/* The compiled policy answers as the files do, or not at all. */
#include "policy_fixture.h"

#include <sys/mman.h>

#include "compiler/compile.h"
#include "lib/base/clock.h"
#include "lib/parser/load.h"
#include "lib/policy/compiled.h"
#include "lib/policy/file.h"
#include "lib/policy/rules.h"

#define PROFILES                                                                                   \
	"profiles = { p = { nice = 3; cpu_cores = \"0-2\"; tcp_bind = \"all\"; };"                 \
	"free = { exempt = true; enforce = false; }; }; history = 5;"

#define PICK(choices) (choices)[fixture_random(ARRAY_SIZE(choices))]

static struct compilation compile(const struct account *refused)
{
	struct compilation result = { 0 };
	struct error err;

	assert_int_equal(compile_policy(&result, POLICY_FILE,
					&(struct compile_request){ .refused = refused }, &err),
			 0);
	assert_int_equal(result.valid, !refused);
	policy_free(result.policy);
	return result;
}

static void need_root(void)
{
	if (geteuid() != 0) {
		print_message("only root's files are compiled\n");
		skip();
	}
}

static void assert_same_settings(const struct spec *spec, const struct spec *wanted)
{
	assert_int_equal(spec->history, wanted->history);
	assert_string_equal(spec->state_dir, wanted->state_dir);
	assert_string_equal(spec->runtime_dir, wanted->runtime_dir);
	assert_int_equal(spec->timing.final_timed, wanted->timing.final_timed);
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		AUTO_FREE char *shown = strdup(fixture_shown(wanted, id));

		assert_string_equal(fixture_shown(spec, id), shown);
		assert_int_equal(spec_value(spec, id)->given, spec_value(wanted, id)->given);
	}
}

/* False if the copy is not used. Otherwise the module and the helper must get what is `wanted`. */
static bool agrees(struct compilation compiled, enum verdict verdict, const struct spec *wanted)
{
	__attribute__((cleanup(compiled_match_free))) struct compiled_match match = { 0 };
	AUTO_CLOSE int file = memfd_create("policy", MFD_CLOEXEC);
	struct error err, modules_err;
	enum verdict modules_verdict;
	AUTO_SPEC struct spec spec;
	struct records records;
	struct policy *policy;

	fixture_account(&spec);
	assert_int_equal(write(file, compiled.data, compiled.size), compiled.size);
	records_open(&records, file);
	modules_verdict = compiled_match(&match, &records, &spec.account, &modules_err);
	if (records.damaged)
		return false;
	assert_int_equal(modules_verdict, verdict);
	if (verdict == VERDICT_CONFINED)
		assert_int_equal(match.enforce, spec_number(wanted, SET_ENFORCE));
	policy = compiled_load(&records, match.rules, match.rule_count);
	if (!policy)
		return false;
	assert_int_equal(policy_resolve(policy, &spec, &err), verdict);
	policy_free(policy);
	if (verdict == VERDICT_ERROR)
		assert_string_equal(modules_err.text, err.text);
	assert_same_settings(&spec, wanted);
	return true;
}

static void random_policies_give_the_same_specification(void **state)
{
	static const char *const whom[] = { "users = [\"bob\"];",
					    "users = [\"ann\", \"*\"];",
					    "users = [\"*\"];",
					    "groups = [\"root\"];",
					    "groups = [\"daemon\"];",
					    "groups = [\"ro*\"];",
					    "groups = [\"x*\"];",
					    "uids = \"1-50000\";",
					    "uids = 50001;",
					    "groups = [\"gone\"]; missing_ok = true;",
					    "groups = [\"gone\"];",
					    "users = [\"ann\"];",
					    "users = [\"ann\"]; groups = [\"gone\"];" };
	static const char *const standing[] = { "",
						"",
						"exempt = true;",
						"exempt = true;",
						"exempt = false;",
						"enforce = false;",
						"enforce = true;",
						"final = true;",
						"final = true; exempt = true;" };
	static const char *const when[] = { "",
					    "",
					    "",
					    "until = \"2020-01-01 00:00\";",
					    "from = \"2099-01-01 00:00\";",
					    "from = \"2020-01-01 00:00\"; hours = \"Mon-Sun\";" };
	static const char *const defaults[] = { "", "", "exempt = true;", "enforce = false;" };
	static const char *const what[] = {
		"profile = \"p\";",
		"profile = \"free\";",
		"workdir = false;",
		"workdir = \"/srv/%u\";",
		"gpu_devices = \"all\";",
		"add = { tcp_bind = [1, \"5-9\"]; env = { A = \"~\"; }; };",
		"fs_readable = [];",
		"at_least = { max_tasks = 3; cpu_burst = 5; };",
		"on_exec = ({ program = \"/x\"; max_cpu = 5; });"
	};

	(void)state;
	need_root();
	for (int round = 0; round < 2000; round++) {
		char text[8192];
		struct compilation compiled;
		AUTO_SPEC struct spec spec;
		enum verdict verdict;
		struct error err;

		text_format(text, sizeof(text), PROFILES "defaults = { %s }; rules = (",
			    PICK(defaults));
		/* With so many groups, the compiler indexes those that /etc/group has. */
		for (int i = 0; round % 10 == 0 && i < MANY_GROUPS; i++)
			text_append(text, sizeof(text),
				    "{ groups = [\"none%d\"]; missing_ok = true; },", i);
		for (uint64_t i = fixture_random(6); i > 0; i--)
			text_format(text + strlen(text), sizeof(text) - strlen(text),
				    "{ %s %s %s %s max_tasks = %d; },", PICK(whom), PICK(standing),
				    PICK(when), PICK(what), (int)i);
		text_format(text + strlen(text), sizeof(text) - strlen(text), ");");
		verdict = fixture_resolve(text, &spec, &err);
		compiled = compile(round % 3 ? NULL : &spec.account);
		assert_true(agrees(compiled, verdict, &spec));
		free(compiled.data);
	}
}

static void a_group_mark_that_cannot_be_filled_refuses_no_exempt_account(void **state)
{
	(void)state;
	need_root();
	for (int exempt = 0; exempt <= 1; exempt++) {
		enum verdict wanted = exempt ? VERDICT_EXEMPT : VERDICT_ERROR;
		struct compilation compiled;
		AUTO_SPEC struct spec spec;
		struct error err;
		char text[256];

		text_format(text, sizeof(text),
			    "rules = ({ users = [\"ann\"]; groups = [\"daemon\"]; "
			    "workdir = \"/srv/%%g\"; exempt = %s; });",
			    exempt ? "true" : "false");
		assert_int_equal(fixture_resolve(text, &spec, &err), wanted);
		if (!exempt) {
			assert_contains(err.text, "has to stand for one group");
			continue;
		}
		compiled = compile(NULL);
		assert_true(agrees(compiled, wanted, &spec));
		free(compiled.data);
	}
}

static void no_damaged_byte_changes_the_answer(void **state)
{
	struct compilation compiled;
	AUTO_SPEC struct spec spec;
	struct error err;
	size_t noticed = 0;

	(void)state;
	need_root();
	assert_int_equal(fixture_resolve(PROFILES "rules = ({ users = [\"ann\"]; profile = \"p\"; "
						  "}, { uids = 50000; max_cpu = 7; });",
					 &spec, &err),
			 VERDICT_CONFINED);
	compiled = compile(NULL);
	for (size_t i = 0; i < compiled.size; i++) {
		char bit = (char)(1 << fixture_random(8));

		compiled.data[i] ^= bit;
		noticed += !agrees(compiled, VERDICT_CONFINED, &spec);
		compiled.data[i] ^= bit;
		(void)agrees((struct compilation){ .data = compiled.data, .size = i },
			     VERDICT_CONFINED, &spec);
	}
	assert_true(noticed > compiled.size / 2);
	free(compiled.data);
}

static void a_stamp_is_not_trusted_within_a_step_of_the_clock(void **state)
{
	const int64_t now = 1800000000 * SECOND;

	(void)state;
	assert_false(stamp_is_settled(&(struct stamp){ .changed = now - 4 * MSEC }, now));
	assert_true(stamp_is_settled(&(struct stamp){ .changed = now - 100 * MSEC }, now));
	assert_false(stamp_is_settled(&(struct stamp){ .changed = now - 2 * SECOND }, now));
	assert_true(stamp_is_settled(&(struct stamp){ .changed = now - 4 * SECOND }, now));
}

static bool looks_again(const char *text, int64_t age, bool first)
{
	const int64_t now = 1800000000 * SECOND + 1;
	AUTO_FREE char *copy = strdup(text);

	assert_non_null(copy);
	return saved_needs_another_look(
		&(struct source){ .text = copy, .stamp = { .changed = now - age } }, now, first);
}

static void only_a_save_that_may_be_under_way_is_waited_for(void **state)
{
	(void)state;
	assert_false(looks_again("rules = ();", 0, true));
	assert_true(looks_again("", 600 * SECOND, true));
	assert_false(looks_again("", 600 * SECOND, false));
	assert_true(looks_again("", SECOND, false));
	assert_true(looks_again("rules = ();", MSEC, false));
	assert_false(looks_again("rules = ();", SECOND, false));
	/* The clock has been set back. */
	assert_false(looks_again("", -600 * SECOND, false));
	assert_false(looks_again("rules = ();", -600 * SECOND, false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(random_policies_give_the_same_specification),
		policy_test(a_group_mark_that_cannot_be_filled_refuses_no_exempt_account),
		policy_test(no_damaged_byte_changes_the_answer),
		policy_test(a_stamp_is_not_trusted_within_a_step_of_the_clock),
		policy_test(only_a_save_that_may_be_under_way_is_waited_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
