/* What the unit tests of the policy share. */
#include "policy_fixture.h"

#include <ftw.h>
#include <sys/stat.h>

#include "cli/common/show.h"
#include "lib/base/text.h"

static char scratch[64];
static uint64_t random_state;

int fixture_enter(void **state)
{
	(void)state;
	random_state = 0x5eed;
	umask(022);
	text_format(scratch, sizeof(scratch), "/tmp/sandlock-unit.XXXXXX");
	return mkdtemp(scratch) && chdir(scratch) == 0 ? mkdir(POLICY_FOLDER, 0755) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	(void)status, (void)type, (void)where;
	return remove(path);
}

int fixture_leave(void **state)
{
	(void)state;
	return chdir("/") < 0 ? -1 : nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void fixture_write_bytes(const char *path, const char *bytes, size_t size)
{
	AUTO_FCLOSE FILE *file = NULL;

	/* On ext4, writing over a file waits for the disk. */
	(void)unlink(path);
	file = fopen(path, "we");
	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
}

void fixture_write(const char *path, const char *text)
{
	fixture_write_bytes(path, text, strlen(text));
}

const char *fixture_problems(const char *path, unsigned int flags)
{
	static char all[65536];
	struct problems problems = { 0 };
	struct policy *policy = policy_load(path, flags, &problems);

	assert_int_equal(policy == NULL, problems.count > 0);
	all[0] = '\0';
	for (size_t i = 0; i < problems.count; i++)
		text_format(all + strlen(all), sizeof(all) - strlen(all), "%s\n",
			    problems.lines[i]);
	problems_free(&problems);
	policy_free(policy);
	return all;
}

void fixture_refuse(const char *text, const char *part)
{
	fixture_write(POLICY_FILE, text);
	assert_contains(fixture_problems(POLICY_FILE, 0), part);
}

void fixture_account(struct spec *spec)
{
	spec_init(spec, SPEC_LOGIN);
	spec->account = (struct account){ .name = strdup("ann"),
					  .home = strdup("/home/ann"),
					  .uid = 50000,
					  .gid = 50000,
					  .groups = calloc(1, sizeof(gid_t)),
					  .group_count = 1 };
}

enum verdict fixture_resolve(const char *text, struct spec *spec, struct error *err)
{
	struct problems problems = { 0 };
	struct policy *policy;
	enum verdict verdict;

	fixture_write(POLICY_FILE, text);
	policy = policy_load(POLICY_FILE, 0, &problems);
	assert_string_equal(problems.count ? problems.lines[0] : "", "");
	fixture_account(spec);
	verdict = policy_resolve(policy, spec, err);
	policy_free(policy);
	return verdict;
}

void fixture_confine(const char *settings, struct spec *spec)
{
	struct error err = { 0 };
	char text[4096];

	text_format(text, sizeof(text), "rules = ({ users = [\"ann\"]; %s });", settings);
	if (fixture_resolve(text, spec, &err) != VERDICT_CONFINED)
		assert_string_equal(err.text, "confined");
}

const char *fixture_shown(const struct spec *spec, enum setting_id id)
{
	static char copy[4096];
	AUTO_FREE char *text = show_value(&spec->settings, id);

	text_format(copy, sizeof(copy), "%s", text);
	return copy;
}

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		assert_string_equal(text, part);
}

uint64_t fixture_random(uint64_t limit)
{
	random_state ^= random_state << 13;
	random_state ^= random_state >> 7;
	random_state ^= random_state << 17;
	return (random_state >> 8) % limit;
}
