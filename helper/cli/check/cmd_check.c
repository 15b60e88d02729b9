/* sandlock check: what works on this host, what does not, and the fix. */
#include "cli/check/parts.h"
#include "cli/common/cli.h"
#include "lib/parser/hosts.h"

struct login_options {
	const char *user, *service;
};

static void read_options(struct cli *cli, int argc, char **argv, struct check *check,
			 struct login_options *login)
{
	struct error err;

	cli_parse(cli, argc, argv,
		  CLI_FLAGS({ "candidate", .value = &check->candidate },
			    { "as", .value = &check->replaced }, { "login", .value = &login->user },
			    { "service", .value = &login->service },
			    { "host", .value = &check->host }));
	if (optind < argc)
		cli_usage_error(cli, "to check the file %s, use --candidate", argv[optind]);
	if (check->replaced && !check->candidate)
		cli_usage_error(cli, "--as needs --candidate");
	if (login->service && !login->user)
		cli_usage_error(cli, "--service needs --login");
	if (login->user && (check->candidate || cli->conf_given))
		cli_usage_error(cli,
				"--login uses the policy that the PAM stack names, and no other");
	if (hosts_choose(&check->host, &err) < 0)
		cli_usage_error(cli, "--host: %s", err.text);
	if (login->user && check->host)
		cli_usage_error(cli, "--login opens a real session; run it on %s", check->host);
	check->conf = cli->conf;
	/* An ordinary user's own policy is for `run`, which reads it with that user's rights. */
	check->flags = check->host || (cli->conf_given && geteuid() != 0) ? 0 : POLICY_TRUSTED;
}

static int check_main(struct cli *cli, int argc, char **argv)
{
	AUTO_CHECK struct check check = { 0 };
	struct login_options options = { 0 };
	struct error err;

	read_options(cli, argc, argv, &check, &options);
	if (!options.user)
		check_policy(&check);
	else if (check_login(&check, options.user, options.service, &err) < 0)
		return cli_fail(&err);
	/* A candidate is not to blame for the rest of the host. */
	if (!check.candidate && !check.host && !options.user) {
		check_kernel(&check);
		check_install(&check);
		check_pam(&check);
		check_ssh(&check);
		check_processes(&check);
	}
	return report_conclude(&check.report, cli->json, "");
}

const struct command command_check = {
	.name = "check",
	.summary = "Check the policy, the kernel and the PAM stacks",
	.arguments = "[--host NAME] [--candidate FILE [--as FILE] | --login USER [--service NAME]]",
	.help = "  --candidate FILE\n"
		"                 check only the policy, as if FILE were its main file\n"
		"  --as FILE      the candidate stands for this drop-in instead\n"
		"  --host NAME    check only the rules, as that host would read them\n"
		"  --login USER   open a real PAM session for USER, and report what bound it\n"
		"  --service NAME the PAM stack for that session (default: sshd)\n",
	.reports = true,
	.main = check_main,
};
