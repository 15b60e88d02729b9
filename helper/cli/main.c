/* The `sandlock` command: picks the subcommand. */
#include <locale.h>
#include <string.h>

#include "cli/common/cli.h"
#include "lib/base/log.h"

/* The linker gathers every CLI_COMMAND between these two. */
extern const struct command *const commands_begin[] __asm__("__start_cli_commands");
extern const struct command *const commands_end[] __asm__("__stop_cli_commands");

static void print_commands(FILE *out)
{
	(void)fprintf(out, "Usage: sandlock COMMAND [OPTIONS]\n\nCommands:\n");
	for (const struct command *const *c = commands_begin; c < commands_end; c++)
		(void)fprintf(out, "  %-10s %s\n", (*c)->name, (*c)->summary);
	(void)fprintf(out, "\nMore: sandlock COMMAND --help\n");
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
	for (const struct command *const *c = commands_begin; c < commands_end; c++) {
		cli.command = *c;
		if (strcmp(name, cli.command->name) == 0)
			return cli.command->main(&cli, argc, argv);
	}
	log_stderr("unknown command %s", name);
	print_commands(stderr);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2) {
		print_commands(stderr);
		return EXIT_USAGE;
	}
	/* For the width of characters in tables. Numbers and messages stay as in C. */
	(void)setlocale(LC_CTYPE, "");
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		log_stderr("cannot write to standard output: %s", strerror(errno));
		return status ? status : EXIT_FAILURE;
	}
	return status;
}
