/* `sandlock run`: from flags, and perhaps a profile, to a specification. */
#include <fcntl.h>
#include <string.h>

#include "cli/common/cli.h"
#include "cli/common/show.h"
#include "cli/run/run.h"
#include "lib/base/array.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/spec/allow.h"
#include "lib/spec/table.h"
#include "lib/state/workspace/workspace.h"
#include "lib/wire/client.h"

#define FLAG_SIZE 32
#define OPTION_SETTING(id) (CLI_OWN_OPTION + (int)(id))

enum {
	OPTION_NAME = OPTION_SETTING(SET_COUNT),
	OPTION_REPLACE,
	OPTION_SETTINGS,
	OPTION_REPORT,
	OPTION_USER,
	OPTION_CLEAR_ENV,
	OPTION_CALLBACK,
};

static const struct {
	int option;
	const char *name, *argument, *help;
} own_flags[] = {
	{ 'p', "profile", " NAME", "start from `defaults` and this profile of the policy" },
	{ OPTION_SETTINGS, "settings", " FILE", "then apply this file of settings; repeatable" },
	{ OPTION_NAME, "name", " NAME", "join your sandbox of this name, or start it" },
	{ OPTION_REPLACE, "replace", "", "first stop that sandbox and delete its workspace" },
	{ OPTION_REPORT, "report", " FILE", "write the verdict there, as JSON" },
	{ OPTION_CALLBACK, "callback", " FILE", "ask this program at each exec and limit event" },
	{ OPTION_USER, "user", " USER", "for root: run the command as this account" },
	{ OPTION_CLEAR_ENV, "clear-env", "", "start from an empty environment" },
};

struct flags {
	struct option options[SET_COUNT + ARRAY_SIZE(own_flags) + 2];
	char names[SET_COUNT][FLAG_SIZE];
	char letters[2 * SET_COUNT + 4];
};

/* Flags are applied after the profile and the files, wherever those stand among them. */
struct request {
	struct {
		enum setting_id id; /* SET_COUNT for a file of settings */
		const char *text;
	} * given;
	size_t count;
	const char *profile, *name, *report, *callback, *user;
	bool replace, clear_env;
};

static char help[16384];

static void flag_name(char out[FLAG_SIZE], enum setting_id id)
{
	text_format(out, FLAG_SIZE, "%s", setting_name(id));
	for (char *c = out; (c = strchr(c, '_'));)
		*c = '-';
}

static void add_help(char letter, const char *name, const char *argument, const char *text)
{
	size_t used = strlen(help);
	char left[2 * FLAG_SIZE];

	text_format(left, sizeof(left), "%c%c%c --%s%s", letter ? '-' : ' ', letter ? letter : ' ',
		    letter ? ',' : ' ', name, argument);
	text_format(help + used, sizeof(help) - used, "  %-34s %s\n", left, text);
}

static void build_flags(struct flags *flags)
{
	struct option *option = flags->options;
	char *letter = stpcpy(flags->letters, "+p:");

	for (size_t i = 0; i < ARRAY_SIZE(own_flags); i++) {
		add_help(own_flags[i].option == 'p' ? 'p' : 0, own_flags[i].name,
			 own_flags[i].argument, own_flags[i].help);
		*option++ =
			(struct option){ own_flags[i].name,
					 own_flags[i].argument[0] ? required_argument : no_argument,
					 NULL, own_flags[i].option };
	}
	*option++ =
		(struct option){ "gpu", required_argument, NULL, OPTION_SETTING(SET_GPU_DEVICES) };
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		const struct setting_info *info = setting_info(id);
		bool boolean = info->type == TYPE_BOOLEAN;
		char argument[FLAG_SIZE];

		if (setting_has(id, LOGIN_ONLY))
			continue;
		flag_name(flags->names[id], id);
		*option++ = (struct option){ flags->names[id],
					     boolean ? optional_argument : required_argument, NULL,
					     OPTION_SETTING(id) };
		if (info->letter) {
			*letter++ = info->letter;
			*letter++ = ':';
		}
		text_format(argument, sizeof(argument), boolean ? "[=%s]" : " %s",
			    boolean ? "false" : flag_argument(id));
		add_help(info->letter, flags->names[id], argument, info->help);
		if (id == SET_GPU_DEVICES)
			add_help(0, "gpu", argument, "the same");
		for (enum allow_id row = 0; id == SET_ALLOW && row < ALLOW_COUNT; row++)
			text_append(help, sizeof(help), "        %-28s %s\n", allow_table[row].name,
				    allow_table[row].lets);
	}
}

static enum setting_id setting_of(int option)
{
	enum setting_id id = 0;

	if (option >= CLI_OWN_OPTION)
		return (enum setting_id)(option - CLI_OWN_OPTION);
	while (setting_info(id)->letter != option)
		id++;
	return id;
}

static bool is_bool_word(const char *word)
{
	return word && (strcmp(word, "true") == 0 || strcmp(word, "false") == 0);
}

/* "--enforce false -- cmd" is what people type, but in "--enforce false" the word is the command.
 */
static const char *boolean_argument(int argc, char **argv)
{
	if (optarg)
		return optarg;
	if (optind + 1 < argc && is_bool_word(argv[optind]) && argv[optind + 1][0] == '-')
		return argv[optind++];
	return "true";
}

static void parse(struct cli *cli, int argc, char **argv, struct request *request)
{
	static struct flags flags;
	struct tag tag;
	int option;

	build_flags(&flags);
	while ((option = cli_option(cli, argc, argv, flags.letters, flags.options)) != -1) {
		if (option == 'p') {
			request->profile = optarg;
		} else if (option == OPTION_NAME) {
			request->name = optarg;
		} else if (option == OPTION_REPLACE) {
			request->replace = true;
		} else if (option == OPTION_REPORT) {
			request->report = optarg;
		} else if (option == OPTION_CALLBACK) {
			request->callback = optarg;
		} else if (option == OPTION_USER) {
			request->user = optarg;
		} else if (option == OPTION_CLEAR_ENV) {
			request->clear_env = true;
		} else if (option == OPTION_SETTINGS) {
			request->given[request->count].id = SET_COUNT;
			request->given[request->count++].text = optarg;
		} else {
			enum setting_id id = setting_of(option);

			request->given[request->count].id = id;
			request->given[request->count++].text =
				setting_info(id)->type == TYPE_BOOLEAN
					? boolean_argument(argc, argv)
					: optarg;
		}
	}
	if (optind == argc)
		cli_usage_error(cli, "no command to run");
	if (request->name && !address_valid_name(request->name))
		cli_usage_error(cli,
				"a name starts with a letter or digit, and has at most %d letters, "
				"digits, dots, dashes and underscores",
				RUN_NAME_MAX);
	if (request->replace && !request->name)
		cli_usage_error(cli, "--replace needs --name");
	if (request->user && request->name)
		cli_usage_error(cli,
				"--user cannot go with --name: a named sandbox is its caller's");
	if ((request->name || request->callback) && tag_get(0, &tag))
		cli_usage_error(cli,
				"%s needs a supervisor of its own, which a run inside a "
				"sandbox cannot have",
				request->name ? "--name" : "--callback");
}

static int apply_file(const char *path, struct settings *settings, struct error *err)
{
	AUTO_PROBLEMS struct problems problems = { 0 };
	int result = policy_apply_file(path, settings, &problems);

	for (size_t i = 0; i + 1 < problems.count; i++)
		log_stderr("%s", problems.lines[i]);
	if (result < 0)
		error_format(err, 0, "%s",
			     problems.count ? problems.lines[problems.count - 1] : "out of memory");
	return result;
}

static int apply_given(const struct request *request, struct settings *settings, struct error *err)
{
	for (size_t i = 0; i < request->count; i++)
		if (request->given[i].id == SET_COUNT &&
		    apply_file(request->given[i].text, settings, err) < 0)
			return -1;
	for (size_t i = 0; i < request->count; i++)
		if (request->given[i].id != SET_COUNT &&
		    settings_set_flag(settings, request->given[i].id, request->given[i].text, err) <
			    0)
			return -1;
	return 0;
}

/* Unless it is asked for, the policy only has the folders and pools, and need not be valid. */
static int apply_settings(const struct cli *cli, const struct request *request, struct spec *spec,
			  struct error *err)
{
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct policy *policy;
	int result;

	if (request->profile || cli->conf_given) {
		policy = cli_load_policy(cli, 0);
		if (!policy)
			return fail(err, "the policy cannot be used");
	} else {
		policy = policy_load(cli->conf, POLICY_OPTIONAL, &problems);
	}
	result = policy ? policy_apply_profile(policy, request->profile, spec, err) : 0;
	if (result == 0)
		result = apply_given(request, &spec->settings, err);
	if (result == 0 && policy)
		result = policy_choose_pool(policy, spec, err);
	policy_free(policy);
	return result;
}

static int make_spec(const struct cli *cli, const struct request *request, struct spec *spec,
		     struct error *err)
{
	spec->called_back = request->callback != NULL;
	spec->tallied = request->report || request->callback;
	if ((request->user ? run_find_user(&spec->account, request->user, err)
			   : run_find_caller(&spec->account, err)) < 0 ||
	    apply_settings(cli, request, spec, err) < 0)
		return -1;
	return spec_finish(spec, err);
}

static int replace(const struct spec *spec, const char *name, struct error *err)
{
	struct address address;

	if (address_make(&address, spec->runtime_dir, spec->account.uid, name, err) < 0 ||
	    client_stop(&address, err) < 0)
		return -1;
	return workspace_remove(spec->state_dir, spec->account.name, name, err);
}

/* Keeps our own descriptors out of closed stdio slots. The command finds them closed again. */
static int fill_stdio(struct error *err)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
			return fail_errno(err, "cannot open /dev/null");
	return 0;
}

static int start(const struct cli *cli, const struct request *request, struct run *run,
		 struct spec *spec, struct error *err)
{
	if (make_spec(cli, request, spec, err) < 0 ||
	    (request->replace && replace(spec, request->name, err) < 0) ||
	    (request->callback && callback_start(&run->callback, request->callback, err) < 0))
		return -1;
	run->other_user = request->user && spec->account.uid != getuid();
	return run_start(run, err);
}

static int write_report(struct output *report, const struct run *run, struct error *err)
{
	AUTO_FREE char *verdict = run_verdict(run);

	return verdict ? output_write(report, verdict, err) : fail_memory(err);
}

static int run_main(struct cli *cli, int argc, char **argv)
{
	struct request request = { .given = calloc((size_t)argc, sizeof(*request.given)) };
	AUTO_FREE void *owner = request.given;
	AUTO_SPEC struct spec spec;
	struct run run = { .spec = &spec, .callback = CALLBACK_NONE, .terminal = TERMINAL_NONE };
	int status = EXIT_RUN_FAILED;
	struct output report;
	struct error err;

	spec_init(&spec, SPEC_RUN);
	if (!owner)
		return EXIT_RUN_FAILED;
	parse(cli, argc, argv, &request);
	run.name = request.name;
	run.argv = argv + optind;
	run.clear_env = request.clear_env;
	run.reports = request.report;
	if (fill_stdio(&err) < 0 ||
	    (request.report &&
	     (output_open(&report, request.report, &err) < 0 || output_clear(&report, &err) < 0))) {
		cli_fail(&err);
		return EXIT_RUN_FAILED;
	}
	run.end.failed = start(cli, &request, &run, &spec, &run.end.why) < 0;
	if (run.end.failed)
		cli_fail(&run.end.why);
	else
		status = run_wait(&run);
	terminal_close(&run.terminal);
	callback_end(&run.callback, !run.reports || run.end.failed);
	if (request.report && write_report(&report, &run, &err) < 0) {
		cli_fail(&err);
		return EXIT_RUN_FAILED;
	}
	return status;
}

const struct command command_run = {
	.name = "run",
	.summary = "Run a command confined; needs no root and no policy",
	.arguments = "[OPTIONS] [--] COMMAND [ARGUMENT...]",
	.help = help,
	.main = run_main,
};
