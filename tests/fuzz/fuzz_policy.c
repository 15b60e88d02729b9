/* The policy reader: any text loads or has a problem, and resolving gives a verdict or a reason. */
#include <string.h>

#include "fuzz.h"
#include "lib/policy/policy.h"

#define POLICY_FILE "fuzzed.conf"

static void save(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "we");

	require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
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
