/* The specification: made from flags, and on its way to the helper. */
#include "policy_fixture.h"

#include <limits.h>

#include "cli/common/flags.h"
#include "lib/base/text.h"
#include "lib/spec/table.h"

#define ONE_OF_EACH_TYPE                                                                           \
	"max_memory = \"1G\"; nice = -5; max_cpu = 50; timeout = \"1h\"; enforce = false;"         \
	"not_after = \"2027-01-15 11:00\"; network = \"none\"; workdir = \"~/w\";"                 \
	"deny_login = \"no\"; cpu_cores = \"0-2\"; fs_readable = []; fs_writable = [\"~\"];"       \
	"deny_syscalls = [\"ptrace\"]; best_effort = [\"nice\"]; gpu_devices = \"all\";"           \
	"on_exec = ({ program = \"/bin/x\"; max_processes = 3; });"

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
		struct setting_flag flag = setting_flag(id);

		assert_int_equal(setting_find(setting_name(id)), id);
		assert_int_equal(flag.offered, !setting_has(id, LOGIN_ONLY));
		assert_true(flag.help && flag.argument);
	}
}

static size_t encode(const struct spec *spec, char **data)
{
	struct error err;
	size_t size;

	assert_int_equal(spec_encode(spec, data, &size, &err), 0);
	return size;
}

static void a_specification_arrives_whole(void **state)
{
	AUTO_SPEC struct spec sent, received;
	AUTO_FREE char *data = NULL;
	struct error err;
	size_t size;

	(void)state;
	fixture_confine(ONE_OF_EACH_TYPE, &sent);
	size = encode(&sent, &data);
	for (size_t cut = 0; cut < size; cut++)
		assert_int_equal(spec_decode(&received, data, cut, &err), -1);
	assert_int_equal(spec_decode(&received, data, size, &err), 0);
	assert_string_equal(received.account.home, "/home/ann");
	assert_int_equal(received.account.uid, sent.account.uid);
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		AUTO_FREE char *shown = strdup(fixture_shown(&sent, id));

		assert_string_equal(fixture_shown(&received, id), shown);
		assert_int_equal(spec_value(&received, id)->given, spec_value(&sent, id)->given);
	}
}

static void decoding_validates_again(void **state)
{
	AUTO_SPEC struct spec sent, received;
	AUTO_FREE char *data = NULL;
	struct error err;
	size_t size;

	(void)state;
	fixture_confine("cpu_cores = [0];", &sent);
	sent.settings.values[SET_CPU_CORES].numbers[0] = 1024;
	size = encode(&sent, &data);
	assert_int_equal(spec_decode(&received, data, size, &err), -1);
	assert_contains(err.text, "cpu_cores: 1024 is out of range");
}

/* What gets through must be exactly what a sender could have meant. */
static void damaged_bytes_are_refused_or_valid(void **state)
{
	AUTO_FREE char *data = NULL;
	AUTO_SPEC struct spec sent;
	size_t size, accepted = 0;

	(void)state;
	fixture_confine(ONE_OF_EACH_TYPE, &sent);
	size = encode(&sent, &data);
	for (int round = 0; round < 50000; round++) {
		AUTO_FREE char *damaged = memcpy(malloc(size), data, size), *again = NULL;
		AUTO_SPEC struct spec received;
		struct error err;

		for (uint64_t hits = 1 + fixture_random(3); hits > 0; hits--)
			damaged[fixture_random(size)] =
				(char)fixture_random(fixture_random(2) ? 256 : 2);
		if (spec_decode(&received, damaged, size, &err) < 0)
			continue;
		accepted++;
		assert_int_equal(encode(&received, &again), size);
		assert_memory_equal(again, damaged, size);
	}
	assert_in_range(accepted, 100, 40000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(flags_replace_a_profile_and_then_append),
		policy_test(relative_paths_in_flags_become_absolute),
		policy_test(every_setting_is_in_the_table),
		policy_test(a_specification_arrives_whole),
		policy_test(decoding_validates_again),
		policy_test(damaged_bytes_are_refused_or_valid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
