/* What the subcommands of `sandlock` share: common options, errors and JSON. */
#include "cli/common/cli.h"

#include <stdarg.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define MAX_OPTIONS 96
#define EXIT_RUN_USAGE 125

enum {
	OPTION_CONF = 0x100,
	OPTION_DEBUG,
	OPTION_HELP,
	OPTION_JSON
};

static _Noreturn void print_help(const struct command *command)
{
	printf("Usage: sandlock %s %s\n\n%s.\n\nOptions:\n%s", command->name, command->arguments,
	       command->summary, command->help ? command->help : "");
	if (command->reports)
		printf("  --json         print JSON\n");
	printf("  --conf PATH    the policy (default " SANDLOCK_CONF ")\n"
	       "  --debug        say more on standard error\n"
	       "  --help         show this text\n");
	exit(EXIT_SUCCESS);
}

static bool runs_a_command(const struct command *command)
{
	return strstr(command->arguments, "COMMAND");
}

void cli_usage_error(const struct cli *cli, const char *format, ...)
{
	const struct command *command = cli->command;
	char text[1024];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log_stderr("%s", text);
	(void)fprintf(stderr, "Usage: sandlock %s %s\nMore: sandlock %s --help\n", command->name,
		      command->arguments, command->name);
	/* Where a command is run, the low statuses belong to it. */
	exit(runs_a_command(command) ? EXIT_RUN_USAGE : EXIT_USAGE);
}

int cli_option(struct cli *cli, int argc, char **argv, const char *letters,
	       const struct option *options)
{
	struct option all[MAX_OPTIONS] = { { "conf", required_argument, NULL, OPTION_CONF },
					   { "debug", no_argument, NULL, OPTION_DEBUG },
					   { "help", no_argument, NULL, OPTION_HELP } };
	bool in_order = letters && letters[0] == '+';
	char all_letters[MAX_OPTIONS];
	size_t count = 3;

	if (cli->command->reports)
		all[count++] = (struct option){ "json", no_argument, NULL, OPTION_JSON };
	for (; options && options->name && count < MAX_OPTIONS - 1; options++)
		all[count++] = *options;
	text_format(all_letters, sizeof(all_letters), "%s:h%s", in_order ? "+" : "",
		    letters ? letters + in_order : "");
	for (;;) {
		int option = getopt_long(argc, argv, all_letters, all, NULL);

		switch (option) {
		case OPTION_CONF:
			cli->conf = optarg;
			cli->conf_given = true;
			break;
		case OPTION_DEBUG:
			log_enable_debug();
			break;
		case OPTION_JSON:
			cli->json = true;
			break;
		case 'h':
		case OPTION_HELP:
			print_help(cli->command);
		case ':':
			cli_usage_error(cli, "%s needs a value", argv[optind - 1]);
		case '?':
			if (optopt > 0 && optopt < OPTION_CONF)
				cli_usage_error(cli, "unknown option -%c", optopt);
			cli_usage_error(cli, "unknown option %s", argv[optind - 1]);
		default:
			return option;
		}
	}
}

static void store_flag(const struct cli_flag *flag)
{
	struct error err;

	if (flag->value)
		*flag->value = optarg;
	if (flag->given)
		*flag->given = true;
	if (flag->count)
		++*flag->count;
	if (flag->values && string_set_add(flag->values, optarg, &err) < 0)
		exit(cli_fail(&err));
}

void cli_parse(struct cli *cli, int argc, char **argv, const struct cli_flag *flags)
{
	char letters[MAX_OPTIONS] = { runs_a_command(cli->command) ? '+' : '\0' };
	struct option options[MAX_OPTIONS] = { 0 };
	const struct cli_flag *listed[MAX_OPTIONS];
	int count = 0, option;

	for (const struct cli_flag *flag = flags; flag; flag = flag->name ? flag + 1 : flag->more) {
		int argument = flag->value || flag->values ? required_argument : no_argument;

		if (!flag->name)
			continue;
		if (flag->letter)
			text_append(letters, sizeof(letters), "%c%s", flag->letter,
				    argument == required_argument ? ":" : "");
		options[count] =
			(struct option){ flag->name, argument, NULL,
					 flag->letter ? flag->letter : CLI_OWN_OPTION + count };
		listed[count++] = flag;
	}
	while ((option = cli_option(cli, argc, argv, letters, options)) != -1)
		for (int i = 0; i < count; i++)
			if (options[i].val == option)
				store_flag(listed[i]);
}

int cli_fail(const struct error *err)
{
	log_stderr("%s", err->text);
	return EXIT_FAILURE;
}

struct policy *cli_load_policy(const struct cli *cli, unsigned int flags)
{
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct policy *policy;

	/* A file that the caller named has to exist. */
	if (cli->conf_given)
		flags &= ~(unsigned int)POLICY_OPTIONAL;
	policy = policy_load(cli->conf, flags, &problems);
	for (size_t i = 0; i < problems.count; i++)
		log_stderr("%s", problems.lines[i]);
	return policy;
}

void cli_print_line(const char *first, const char *second)
{
	text_print(stdout, "", first);
	text_print(stdout, "", second);
	putchar('\n');
}

json_object *cli_json_text(const char *text)
{
	size_t size = text ? 4 * strlen(text) + 1 : 0;
	AUTO_FREE char *escaped = text ? malloc(size) : NULL;

	return escaped ? json_object_new_string(text_escape(escaped, size, text)) : NULL;
}

json_object *cli_json_limit(int64_t number)
{
	return number == SETTING_OFF ? NULL : json_object_new_int64(number);
}

void cli_add_number(json_object *json, const char *key, int64_t number)
{
	json_object_object_add(json, key, cli_json_limit(number));
}

void cli_add_seconds(json_object *json, const char *key, int64_t nanoseconds)
{
	double seconds = (double)nanoseconds / SECOND;
	char text[32];

	text_format(text, sizeof(text), "%.3f", seconds);
	json_object_object_add(json, key, json_object_new_double_s(seconds, text));
}

void cli_add_bool(json_object *json, const char *key, bool truth)
{
	json_object_object_add(json, key, json_object_new_boolean(truth));
}

void cli_add_text(json_object *json, const char *key, const char *text)
{
	json_object_object_add(json, key, cli_json_text(text));
}

json_object *cli_add_array(json_object *json, const char *key)
{
	json_object *array = json_object_new_array();

	json_object_object_add(json, key, array);
	return array;
}

void cli_print_json(json_object *value)
{
	puts(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY |
							   JSON_C_TO_STRING_SPACED |
							   JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(value);
}
