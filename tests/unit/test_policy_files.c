/* Which files make up a policy, and which of them a login trusts. */
#include "policy_fixture.h"

#include <sys/stat.h>

#include "lib/policy/file.h"

static void drop_ins_are_read_in_name_order(void **state)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	(void)state;
	fixture_write("p.d/b.conf", "rules = ({ users = [\"ann\"]; nice = 3; });");
	fixture_write("p.d/a.conf", "rules = ({ users = [\"ann\"]; nice = 2; max_tasks = 2; });");
	fixture_write("p.d/c.conf~", "broken");
	fixture_write("p.d/.c.conf", "broken");
	assert_int_equal(
		fixture_resolve("rules = ({ users = [\"ann\"]; max_tasks = 1; });", &spec, &err),
		VERDICT_CONFINED);
	assert_int_equal(spec_number(&spec, SET_NICE), 3);
	assert_int_equal(spec_number(&spec, SET_MAX_TASKS), 2);
	fixture_write("p.d/a.conf", "profiles = { p = {}; };");
	fixture_refuse("profiles = { p = {}; };",
		       "a.conf:1: duplicate profile p: it is also at p.conf:1");
}

static void only_regular_files_of_bounded_size_are_read(void **state)
{
	(void)state;
	assert_contains(fixture_problems(POLICY_FILE, 0), "No such file");
	assert_string_equal(fixture_problems(POLICY_FILE, POLICY_OPTIONAL), "");
	assert_contains(fixture_problems(POLICY_FOLDER, 0), "it is a folder");
	assert_contains(fixture_problems("/dev/zero", 0), "not a regular file");
	assert_int_equal(mkfifo("p.d/a.conf", 0644), 0);
	fixture_refuse("#", "p.d/a.conf: it is a pipe");
	assert_int_equal(truncate(POLICY_FILE, POLICY_MAX_FILE_SIZE + 1), 0);
	assert_contains(fixture_problems(POLICY_FILE, 0), "the limit is 4 MiB");
}

static bool candidate_loads(const char *replaced)
{
	struct problems problems = { 0 };
	struct policy *policy =
		policy_load_candidate(POLICY_FILE, replaced, "draft", NULL, 0, &problems);
	bool loaded = policy;

	policy_free(policy);
	problems_free(&problems);
	return loaded;
}

static void a_candidate_stands_for_one_file(void **state)
{
	(void)state;
	fixture_write(POLICY_FILE, "rules = ({ users = [\"ann\"]; profile = \"p\"; });");
	fixture_write("draft", "profiles = { p = {}; };");
	assert_true(candidate_loads("p.d/new.conf"));
	assert_true(candidate_loads("./" POLICY_FILE));
	assert_false(candidate_loads("p.d/new.txt"));
	fixture_write("p.d/old.conf", "broken");
	assert_false(candidate_loads("p.d/new.conf"));
	assert_true(candidate_loads("./p.d/old.conf"));
}

static void assert_distrusted_with_mode(const char *path, mode_t mode)
{
	assert_int_equal(chmod(path, mode), 0);
	assert_contains(fixture_problems("link.conf", POLICY_TRUSTED), "writable by others");
	assert_string_equal(fixture_problems("link.conf", 0), "");
	assert_int_equal(chmod(path, 0755), 0);
}

static void a_login_trusts_only_what_root_controls(void **state)
{
	static const char *const parts[] = { ".",	 "link.conf", "far",
					     "far/real", "link.d",    "link.d/a.conf" };

	(void)state;
	if (geteuid() != 0) {
		print_message("only root can make files that belong to root\n");
		skip();
	}
	assert_int_equal(
		mkdir("far", 0755) | mkdir("link.d", 0755) | symlink("far/real", "link.conf"), 0);
	fixture_write("far/real", "#");
	fixture_write("link.d/a.conf", "#");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		assert_string_equal(fixture_problems("link.conf", POLICY_TRUSTED), "");
		assert_distrusted_with_mode(parts[i], 0775);
		assert_distrusted_with_mode(parts[i], 0757);
		assert_int_equal(lchown(parts[i], 1, 0), 0);
		assert_contains(fixture_problems("link.conf", POLICY_TRUSTED), "owned by uid 1");
		assert_int_equal(lchown(parts[i], 0, 0), 0);
	}
	/* A sticky folder protects what is in it, but anyone could add a drop-in to one. */
	assert_int_equal(chmod("far", 01777), 0);
	assert_string_equal(fixture_problems("link.conf", POLICY_TRUSTED), "");
	assert_distrusted_with_mode("link.d", 01777);
	assert_int_equal(symlink("loop", "loop"), 0);
	assert_contains(fixture_problems("loop", POLICY_TRUSTED), strerror(ELOOP));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(drop_ins_are_read_in_name_order),
		policy_test(only_regular_files_of_bounded_size_are_read),
		policy_test(a_candidate_stands_for_one_file),
		policy_test(a_login_trusts_only_what_root_controls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
