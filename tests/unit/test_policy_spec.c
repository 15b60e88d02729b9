/* The specification, made from flags. */
#include "policy_fixture.h"

#include <limits.h>

#include "cli/common/show.h"
#include "lib/base/text.h"
#include "lib/spec/table.h"

static void set(struct spec *spec, enum setting_id id, const char *text, const char *shown)
{
	struct error err = { 0 };

	if (settings_set_flag(&spec->settings, id, text, &err) < 0)
		assert_contains(err.text, shown);
	else
		assert_string_equal(fixture_shown(spec, id), shown);
}

static void flags_replace_a_profile_and_then_append(void **state)
{
	AUTO_SPEC struct spec spec;

	(void)state;
	fixture_confine("fs_readable = [\"/a\"]; tcp_bind = [1];", &spec);
	set(&spec, SET_FS_READABLE, "/b,c", "/b,c");
	set(&spec, SET_FS_READABLE, "/d/", "/b,c, /d");
	set(&spec, SET_TCP_BIND, "5,3", "3,5");
	set(&spec, SET_TCP_BIND, "4", "3-5");
	set(&spec, SET_TCP_BIND, "70000", "out of range (0 to 65535)");
	set(&spec, SET_TCP_CONNECT, "", "none");
	set(&spec, SET_BEST_EFFORT, "tcp-bind,nice", "tcp_bind, nice");
	set(&spec, SET_HIDE_PROCESSES, NULL, "true");
	set(&spec, SET_HIDE_PROCESSES, "no", "false");
	set(&spec, SET_ON_EXEC, "/bin/x,max_memory=1G", "/bin/x max_memory=1G");
	set(&spec, SET_MAX_MEMORY, "lots", "max_memory: \"lots\" is not a size");
	assert_true(spec_best_effort(&spec, SET_NICE));
	assert_false(spec_best_effort(&spec, SET_MAX_MEMORY));
}

static void relative_paths_in_flags_become_absolute(void **state)
{
	char here[PATH_MAX], wanted[PATH_MAX];
	AUTO_SPEC struct spec spec;

	(void)state;
	fixture_account(&spec);
	assert_non_null(getcwd(here, sizeof(here)));
	text_format(wanted, sizeof(wanted), "%s/new", here);
	set(&spec, SET_FS_READABLE, "./new", wanted);
	set(&spec, SET_FS_WRITABLE, POLICY_FOLDER "/..", here);
	set(&spec, SET_FS_DENIED, "", "the path is empty");
}

static void every_setting_is_in_the_table(void **state)
{
	(void)state;
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		assert_int_equal(setting_find(setting_name(id)), id);
		assert_true(setting_info(id)->help && flag_argument(id));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(flags_replace_a_profile_and_then_append),
		policy_test(relative_paths_in_flags_become_absolute),
		policy_test(every_setting_is_in_the_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
