/* The `sandlock` command: picks the subcommand. */
#include <locale.h>
#include <string.h>

#include "cli/account_tools/tools.h"
#include "cli/action/action.h"
#include "cli/common/cli.h"
#include "cli/inventory/caller.h"
#include "cli/run/run.h"
#include "lib/base/log.h"
#include "lib/wire/wire.h"

/* Each is defined in its cmd_NAME.c. */
extern const struct command command_account_changed;
extern const struct command command_announce;
extern const struct command command_check;
extern const struct command command_edit;
extern const struct command command_explain;
extern const struct command command_extend;
extern const struct command command_forget;
extern const struct command command_history;
extern const struct command command_learn;
extern const struct command command_list;
extern const struct command command_manage;
extern const struct command command_ready;
extern const struct command command_pause;
extern const struct command command_reload;
extern const struct command command_remove;
extern const struct command command_report;
extern const struct command command_restrict;
extern const struct command command_resume;
extern const struct command command_run;
extern const struct command command_status;
extern const struct command command_stop;
extern const struct command command_sweep;
extern const struct command command_top;
extern const struct command command_why;
extern const struct command command_user_manager;
extern const struct command command_workspace;

/* clang-format off */
static const struct command *const commands[] = {
	&command_account_changed,
	&command_announce,
	&command_check,
	&command_edit,
	&command_explain,
	&command_extend,
	&command_forget,
	&command_history,
	&command_learn,
	&command_list,
	&command_manage,
	&command_pause,
	&command_ready,
	&command_reload,
	&command_remove,
	&command_report,
	&command_restrict,
	&command_resume,
	&command_run,
	&command_status,
	&command_stop,
	&command_sweep,
	&command_top,
	&command_why,
	&command_user_manager,
	&command_workspace,
};
/* clang-format on */

static void print_commands(FILE *out)
{
	(void)fprintf(out, "Usage: sandlock COMMAND [OPTIONS]\n\nCommands:\n");
	for (const struct command *const *c = commands; c < commands + ARRAY_SIZE(commands); c++)
		(void)fprintf(out, "  %-10s %s\n", (*c)->name, (*c)->summary);
	(void)fprintf(out, "\nMore: sandlock COMMAND --help\n");
}

static int run_command(struct cli *cli, int argc, char **argv)
{
	struct action action;
	int status;

	if (cli->command->main)
		return cli->command->main(cli, argc, argv);
	action = cli->command->parse(cli, argc, argv);
	if (action.for_deputy && selection_is_of_others(&action.selection) &&
	    deputy_run(cli, argc, argv, &status))
		return status;
	return action_run(cli, &action);
}

static int perform(struct cli *cli, int argc, char **argv)
{
	/* Root runs these two for somebody else, so they do nothing beyond what is asked. */
	bool delegated =
		cli->command == &command_manage || cli->command == &command_account_changed;
	int status = run_command(cli, argc, argv);

	/* A run has done this as it began. If it failed, its own supervisor may have died. */
	if (!delegated && (cli->command != &command_run || status == EXIT_RUN_FAILED))
		crashes_clear(cli);
	return status;
}

static int dispatch(int argc, char **argv)
{
	struct cli cli = { .conf = SANDLOCK_CONF };
	const char *name = argv[0];

	if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
		print_commands(stdout);
		return EXIT_SUCCESS;
	}
	if (strcmp(name, "--version") == 0) {
		puts("sandlock " SANDLOCK_VERSION);
		return EXIT_SUCCESS;
	}
	for (const struct command *const *c = commands; c < commands + ARRAY_SIZE(commands); c++) {
		cli.command = *c;
		if (strcmp(name, cli.command->name) == 0)
			return perform(&cli, argc, argv);
	}
	log_stderr("unknown command %s", name);
	print_commands(stderr);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status;

	/* account_tools mounts this program in their place. */
	if (strcmp(program_invocation_short_name, "passwd") == 0)
		return passwd_main(argc, argv);
	if (strcmp(program_invocation_short_name, "crontab") == 0)
		return crontab_main(argc, argv);
	if (argc < 2) {
		print_commands(stderr);
		return EXIT_USAGE;
	}
	/* A module that was loaded before the upgrade takes this program for its compiler. */
	if (strcmp(argv[0], "sandlock-compile") == 0)
		return wire_send_error(WIRE_HELPER_FD, &(struct error){ .text = WIRE_UPGRADE_HINT },
				       0) < 0;
	/* For the width of characters in tables. Numbers and messages stay as in C. */
	(void)setlocale(LC_CTYPE, "");
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		log_stderr("cannot write to standard output: %s", strerror(errno));
		return status ? status : EXIT_FAILURE;
	}
	return status;
}
