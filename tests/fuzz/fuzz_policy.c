/* The policy reader: any text loads or has a problem, and the helper accepts what it yields. */
#include <string.h>

#include "fuzz.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"

#define POLICY_FILE "fuzzed.conf"

static void save(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "we");

	require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static void hand_to_helper(const struct spec *spec)
{
	static unsigned int saved;
	/* fuzz.mk makes the seeds of fuzz_spec this way. */
	const char *seeds = getenv("SPEC_SEEDS");
	AUTO_FREE char *data = NULL;
	AUTO_SPEC struct spec copy;
	struct error err;
	char path[256];
	size_t size;

	spec_init(&copy, SPEC_LOGIN);
	require(spec_encode(spec, &data, &size, &err) == 0);
	require(spec_decode(&copy, data, size, &err) == 0);
	if (seeds && text_format(path, sizeof(path), "%s/seed-%u", seeds, saved++))
		save(path, data, size);
}

static void resolve(const struct policy *policy)
{
	AUTO_SPEC struct spec spec;
	struct error err = { 0 };
	enum verdict verdict;

	spec_init(&spec, SPEC_LOGIN);
	spec.account = (struct account){ .name = strdup("ann"),
					 .home = strdup("/home/ann"),
					 .uid = 5000,
					 .groups = calloc(1, sizeof(gid_t)),
					 .group_count = 1 };
	verdict = policy_resolve(policy, &spec, &err);
	require(verdict != VERDICT_ERROR || err.text[0]);
	if (verdict == VERDICT_CONFINED)
		hand_to_helper(&spec);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct problems problems = { 0 };
	struct policy *policy;

	save(POLICY_FILE, data, size);
	policy = policy_load(POLICY_FILE, 0, &problems);
	require(!policy == (problems.count > 0));
	if (policy)
		resolve(policy);
	policy_free(policy);
	problems_free(&problems);
	return 0;
}
