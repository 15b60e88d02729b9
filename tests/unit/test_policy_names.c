/* Naming accounts by uid and by wildcard, the marks in paths, and the keys beside the rules. */
#include "policy_fixture.h"

#include <sys/sysinfo.h>

#include "lib/spec/path.h"

static void uids_rank_with_everyone(void **state)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	(void)state;
	assert_int_equal(fixture_resolve("rules = ({ uids = \"0-49999, 50001\"; });", &spec, &err),
			 VERDICT_UNMATCHED);
	spec_free(&spec);
	assert_int_equal(
		fixture_resolve("rules = ({ groups = [\"root\"]; nice = 1; }, { uids = [7, "
				"\"50000-50000\"]; nice = 2; fs_readable = [\"/u/%U\"]; });",
				&spec, &err),
		VERDICT_CONFINED);
	assert_int_equal(spec_number(&spec, SET_NICE), 1);
	assert_string_equal(fixture_shown(&spec, SET_FS_READABLE), "/u/50000");
	fixture_refuse("rules = ({\nuids = \"9-1\"; });",
		       ":2: uids: a range in \"9-1\" runs backwards");
	fixture_refuse("rules = ({ uids = \"1-4294967295\"; });", "out of range");
	fixture_refuse("rules = ({ uids = \"1000-\"; });", "is not like");
}

static void a_wildcard_matches_groups_and_fills_the_mark(void **state)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	(void)state;
	assert_int_equal(fixture_resolve("rules = ({ groups = [\"rooty*\"]; });", &spec, &err),
			 VERDICT_UNMATCHED);
	spec_free(&spec);
	assert_int_equal(
		fixture_resolve("profiles = { p = { workdir = \"/srv/%g\"; }; }; rules = ({ groups "
				"= [\"ro*\", \"root\", \"daemon\"]; profile = \"p\"; add = { "
				"fs_writable = [\"~\", \"/t/%g/%u\"]; }; });",
				&spec, &err),
		VERDICT_CONFINED);
	assert_string_equal(fixture_shown(&spec, SET_FS_WRITABLE), "/home/ann, /t/root/ann");
	assert_string_equal(fixture_shown(&spec, SET_WORKDIR), "/srv/root");
	fixture_refuse("rules = ({ groups = [\"*\"]; });", "the only wildcards");
	fixture_refuse("rules = ({ groups = [\"a*b\"]; });", "the only wildcards");
	fixture_refuse("rules = ({ users = [\"a\"];\nfs_denied = [\"/%g\"]; });",
		       ":2: fs_denied: %g");
	fixture_refuse("defaults = { fs_denied = [\"/%g\"]; };", "defaults names none");
}

static void a_groups_name_is_text(void **state)
{
	static const char *const unfit[] = { "..", ".", "a/b", "../x", "a:b" };
	struct account ann = { .name = (char *)"ann", .home = (char *)"/home/ann" };
	char filled[PATH_MAX], path[PATH_MAX];
	struct error err;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(unfit); i++)
		assert_int_equal(path_fill_group(filled, sizeof(filled), "/t/%g", unfit[i], &err),
				 -1);
	assert_int_equal(path_fill_group(filled, sizeof(filled), "/t/%g/%u", "~%u%g a", &err), 0);
	assert_int_equal(path_expand(path, sizeof(path), filled, &ann, &err), 0);
	assert_string_equal(path, "/t/~%u%g a/ann");
}

static void variables_merge_by_name(void **state)
{
	AUTO_SPEC struct spec spec;

	(void)state;
	fixture_confine("env = { A = \"1\"; AB = 2; _J = \"~/b:~/c:a~\"; }; add = { env = { A = "
			"\"%u %U\"; }; };",
			&spec);
	assert_string_equal(fixture_shown(&spec, SET_ENV),
			    "AB=2, _J=/home/ann/b:/home/ann/c:a~, A=ann 50000");
	fixture_refuse("defaults = { env = {\nA-B = \"1\"; }; };",
		       ":2: env: \"A-B=1\" is not NAME=VALUE");
	fixture_refuse("defaults = { env = [\"A=1\"]; };", "wrong type");
}

static void memory_may_be_a_share_of_the_host(void **state)
{
	AUTO_SPEC struct spec spec;
	struct sysinfo host;

	(void)state;
	assert_int_equal(sysinfo(&host), 0);
	fixture_confine("max_memory = \"12.5%\";", &spec);
	assert_in_range(host.totalram * host.mem_unit / 8 - spec_number(&spec, SET_MAX_MEMORY), 0,
			4096);
	fixture_refuse("defaults = { max_memory = \"101%\"; };", "up to 100%");
	fixture_refuse("defaults = { max_memory = \"0%\"; };", "above 0%");
	fixture_refuse("defaults = { max_file_size = \"1%\"; };", "is not a size");
}

static void history_and_pools_are_checked(void **state)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	(void)state;
	fixture_confine("", &spec);
	assert_int_equal(spec.history, 90 * 86400);
	spec_free(&spec);
	assert_int_equal(fixture_resolve("history = 0; pools = { a = { max_cpu = 1600; }; }; rules "
					 "= ({ uids = 50000; });",
					 &spec, &err),
			 VERDICT_CONFINED);
	assert_int_equal(spec.history, 0);
	fixture_refuse("\nhistory = \"long\";", ":2: history: ");
	fixture_refuse("pools = { a = {\nmax_cpu = 999999; }; };", ":2: max_cpu: ");
	fixture_refuse("pools = { a = {\nnice = 1; }; };", ":2: a pool cannot have nice");
	fixture_write("p.d/z.conf", "pools = { a = {}; };");
	fixture_refuse("pools = { a = {}; };", "duplicate pool a: it is also at p.conf:1");
}

static void a_missing_group_spares_system_accounts(void **state)
{
	struct problems problems = { 0 };
	AUTO_SPEC struct spec spec;
	struct policy *policy;
	struct error err;

	(void)state;
	fixture_write(POLICY_FILE, "rules = ({ groups = [\"no such group\"]; }, { uids = 2; });");
	policy = policy_load(POLICY_FILE, 0, &problems);
	fixture_account(&spec);
	assert_int_equal(policy_resolve(policy, &spec, &err), VERDICT_ERROR);
	spec.account.uid = 1;
	assert_int_equal(policy_resolve(policy, &spec, &err), VERDICT_UNMATCHED);
	spec.account.uid = 2;
	assert_int_equal(policy_resolve(policy, &spec, &err), VERDICT_ERROR);
	policy_free(policy);
}

static void a_clash_refuses_only_its_own_account(void **state)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	(void)state;
	assert_int_equal(fixture_resolve("rules = ({ users = [\"ann\"]; }, { users = [\"bob\"]; "
					 "max_disk = \"1G\"; });",
					 &spec, &err),
			 VERDICT_CONFINED);
	spec_free(&spec);
	assert_int_equal(fixture_resolve("rules = ({ users = [\"ann\"]; max_disk = \"1G\"; });",
					 &spec, &err),
			 VERDICT_ERROR);
	assert_contains(err.text, "p.conf:1: max_disk: ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(uids_rank_with_everyone),
		policy_test(a_wildcard_matches_groups_and_fills_the_mark),
		policy_test(a_groups_name_is_text),
		policy_test(variables_merge_by_name),
		policy_test(memory_may_be_a_share_of_the_host),
		policy_test(history_and_pools_are_checked),
		policy_test(a_missing_group_spares_system_accounts),
		policy_test(a_clash_refuses_only_its_own_account),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
