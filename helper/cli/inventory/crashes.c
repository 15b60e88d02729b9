/* Finding the folders in which the caller can clear what a crash left. */
#include <string.h>

#include "cli/common/stored_policy.h"
#include "cli/inventory/inventory.h"
#include "launch/leftovers.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* A user fills their own folder as they like, and must not hold root's commands up with it. */
#define USER_DIRS_TIME (500 * MSEC)

struct clearing {
	const char *state_dir;
	int64_t deadline;
	size_t count;
};

static int clear_user_dir(uid_t uid, void *context, struct error *err)
{
	struct clearing *clearing = context;
	char path[32];

	(void)err;
	text_format(path, sizeof(path), ADDRESS_USER_DIR "%u", uid);
	clearing->count +=
		leftovers_clear_folder(path, uid, clearing->state_dir, clearing->deadline);
	return 0;
}

static size_t clear(const char *runtime_dir, const char *state_dir)
{
	struct clearing clearing = { .state_dir = state_dir };
	struct error unused;

	clearing.count = leftovers_clear_folder(runtime_dir, geteuid(), state_dir, NEVER);
	clearing.deadline = geteuid() == 0 ? clock_now() + USER_DIRS_TIME : NEVER;
	(void)inventory_each_user(runtime_dir, clear_user_dir, &clearing, &unused);
	return clearing.count;
}

void crashes_clear(const struct cli *cli)
{
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct policy *policy;
	size_t count = 0;
	int64_t stored_at;

	if (cli->dry_run || tag_get(0, &(struct tag){ 0 }))
		return;
	/* The command has said whatever is wrong with the policy. */
	policy = policy_load(cli->conf, POLICY_TRUSTED, &problems);
	if (!policy)
		policy = stored_policy_in_use(cli->conf, &stored_at);
	if (policy || strcmp(cli->conf, SANDLOCK_CONF) == 0)
		count = clear(policy_runtime_dir(policy), policy_state_dir(policy));
	policy_free(policy);
	if (count > 0)
		log_stderr("ended what was left of %zu sandbox%s whose supervisor had died", count,
			   count == 1 ? "" : "es");
}
