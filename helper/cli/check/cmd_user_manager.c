/*
 * sandlock user-manager UID: for the ExecCondition= of user@.service. The module refuses a confined
 * account its manager, and systemd counts that as a failure. Told beforehand, it skips the unit.
 */
#include "cli/common/cli.h"
#include "lib/pam/stack.h"
#include "lib/spec/units.h"

/* Any other status lets systemd go on, and the module decide. */
#define EXIT_CONFINED 3

static bool is_confined(struct spec *spec, const struct stack_line *ours)
{
	struct arguments arguments = stack_line_arguments(ours);
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct policy *policy;
	struct error ignored;
	bool confined;

	if (spec->account.uid == 0 || arguments_spare(&arguments, &spec->account, &ignored))
		return false;
	policy = policy_load(arguments.conf, POLICY_TRUSTED, &problems);
	confined = policy && policy_resolve(policy, spec, &ignored) == VERDICT_CONFINED &&
		   spec_number(spec, SET_ENFORCE);
	policy_free(policy);
	return confined;
}

static int user_manager_main(struct cli *cli, int argc, char **argv)
{
	AUTO_STACKS struct stacks stacks = { 0 };
	const struct stack_line *ours;
	AUTO_SPEC struct spec spec;
	struct error err;
	int64_t uid;

	spec_init(&spec, SPEC_LOGIN);
	cli_parse(cli, argc, argv, NULL);
	if (optind != argc - 1 || units_integer(argv[optind], &uid, &err) < 0 || uid < 0 ||
	    uid >= UINT32_MAX)
		cli_usage_error(cli, "give one uid");
	if (stacks_read(&stacks, &err) < 0 || account_by_uid(&spec.account, (uid_t)uid, &err) < 0)
		return cli_fail(&err);
	ours = stack_our_line(stacks_find(&stacks, "systemd-user"));
	return ours && is_confined(&spec, ours) ? EXIT_CONFINED : EXIT_SUCCESS;
}

const struct command command_user_manager = {
	.name = "user-manager",
	.summary = "For systemd: exit with 3 if that account may have no user manager",
	.arguments = "UID",
	.main = user_manager_main,
};
