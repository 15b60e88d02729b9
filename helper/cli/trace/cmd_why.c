/* `sandlock why`: runs a command, and then says what it was denied, and by what. */
#include <fnmatch.h>

#include "cli/common/cli.h"
#include "cli/run/run.h"
#include "cli/trace/trace.h"
#include "lib/base/array.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"

#define MAX_SHOWN 40
#define MAX_KEPT 10000

struct inquiry {
	struct blamer blamer;
	bool all;
	struct string_set lines;
	size_t walls, probes;
	/* A program that is refused a path often tries it in another way. */
	pid_t last_process;
	char last_path[PATH_MAX];
	bool overflowed;
};

static bool is_named_in_arguments(pid_t pid, const char *path)
{
	char arguments[4 * KIB];
	size_t length = proc_arguments(pid, arguments, sizeof(arguments));

	for (size_t at = length ? strlen(arguments) + 1 : 0; at < length;
	     at += strlen(arguments + at) + 1)
		if (strcmp(arguments + at, path) == 0 || strncmp(arguments + at, "..", 2) == 0)
			return true;
	return false;
}

/* Shells, git and runtimes look at the folders above the working one. */
static bool is_above_cwd(pid_t tid, const char *path)
{
	char cwd[PATH_MAX] = "";

	return readlink(proc_path(tid, "cwd").text, cwd, sizeof(cwd) - 1) > 0 &&
	       strcmp(cwd, path) != 0 && path_within(cwd, path);
}

/* A search along PATH meets folders that are closed, and goes on. */
static bool is_search(const struct traced_thread *thread, const struct access *access)
{
	unsigned long first = 0;
	char name[NAME_MAX + 1] = "";
	struct stat status;

	if (stat(access->path, &status) == 0)
		return false;
	/* A shell looks before it runs, and its own PATH cannot be seen from here. */
	if (access->kind == ACCESS_LOOK)
		return fnmatch("*bin/*", access->path, 0) == 0 ||
		       fnmatch("*/man", access->path, 0) == 0;
	if (!trace_call_is(thread, " execve "))
		return false;
	trace_read(thread, thread->args[1], &first, sizeof(first));
	return trace_read(thread, first, name, sizeof(name) - 1) > 0 && !strchr(name, '/');
}

static bool is_harmless(const struct traced_thread *thread, const struct access *access,
			const struct blame *blame)
{
	if (!access || access->kind >= ACCESS_CONNECT)
		return blame->probe;
	if (is_named_in_arguments(thread->process, access->path))
		return false;
	return blame->probe || is_search(thread, access) ||
	       (access->kind == ACCESS_READ && is_above_cwd(thread->tid, access->path));
}

static void record(struct inquiry *inquiry, const struct traced_thread *thread,
		   const struct access *access, const struct blame *blame)
{
	struct proc_stat stat = { .command = "?" };
	char line[4 * PATH_MAX];
	struct error err;

	if (!inquiry->all && is_harmless(thread, access, blame)) {
		inquiry->probes++;
		return;
	}
	if (!inquiry->all && access && access->kind < ACCESS_CONNECT) {
		if (inquiry->last_process == thread->process &&
		    strcmp(inquiry->last_path, access->path) == 0)
			return;
		inquiry->last_process = thread->process;
		memcpy(inquiry->last_path, access->path, sizeof(inquiry->last_path));
	}
	(void)proc_stat(thread->process, &stat);
	text_format(line, sizeof(line), "%s could not %s: %s", stat.command, blame->what,
		    blame->cause);
	if (string_set_has(&inquiry->lines, line))
		return;
	inquiry->walls += blame->ours;
	if (inquiry->lines.count == MAX_KEPT || string_set_add(&inquiry->lines, line, &err) < 0)
		inquiry->overflowed = true;
}

static void called(void *context, struct traced_thread *thread)
{
	(void)context;
	access_decode(thread);
}

static void returned(void *context, struct traced_thread *thread)
{
	struct inquiry *inquiry = context;
	const struct accesses *notes = thread->notes;
	int errnum = thread->result < 0 ? (int)-thread->result : 0;
	static struct blame blame;

	if (blame_call(&inquiry->blamer, thread, &blame)) {
		record(inquiry, thread, NULL, &blame);
		return;
	}
	for (const struct access *access = notes->of; access < notes->of + ARRAY_SIZE(notes->of);
	     access++)
		if (blame_access(&inquiry->blamer, access, errnum, &blame) &&
		    !(blame.guess && notes->of[1].kind))
			record(inquiry, thread, access, &blame);
}

/* Without the policy, what a mode does not explain is still put down to a wall. */
static void consult_policy(const struct cli *cli, struct spec *spec, struct net_rules *net,
			   struct blamer *blamer)
{
	struct problems problems = { 0 };
	struct policy *policy = policy_load(cli->conf, 0, &problems);
	struct error err;

	if (policy && account_by_uid(&spec->account, getuid(), &err) == 0 &&
	    policy_resolve(policy, spec, &err) == VERDICT_CONFINED &&
	    spec_number(spec, SET_ENFORCE)) {
		blamer->spec = spec;
		blamer->survey = survey_open(spec, &err);
		if (net_rules_load(net, spec, &err) == 0)
			blamer->net = net;
		else
			log_stderr("warning: network rules will not be named: %s", err.text);
	}
	problems_free(&problems);
	policy_free(policy);
}

static void print_findings(const struct inquiry *inquiry, int status)
{
	size_t shown = inquiry->all ? inquiry->lines.count : MIN(inquiry->lines.count, MAX_SHOWN);

	for (size_t i = 0; i < shown; i++)
		log_stderr("%s", inquiry->lines.items[i]);
	if (shown < inquiry->lines.count)
		log_stderr("and %zu more; --all shows them", inquiry->lines.count - shown);
	if (inquiry->overflowed)
		log_stderr("there were more than could be kept");
	if (!inquiry->blamer.confined)
		log_stderr("this login is not in a sandbox");
	else if (inquiry->lines.count == 0 && inquiry->probes > 0 && status != 0)
		log_stderr("it was denied only what is usually harmless; --all shows that");
	else if (inquiry->walls == 0)
		log_stderr("the sandbox stood in the way of nothing%s",
			   inquiry->lines.count ? " else" : "");
}

static int why_main(struct cli *cli, int argc, char **argv)
{
	static struct net_rules net;
	struct inquiry inquiry = { 0 };
	struct trace_hooks hooks = { sizeof(struct accesses), called, returned, NULL, &inquiry };
	AUTO_SPEC struct spec spec;
	struct error err;
	struct tag tag;
	int status;

	spec_init(&spec, SPEC_LOGIN);
	cli_parse(cli, argc, argv, CLI_FLAGS({ "all", .given = &inquiry.all }));
	if (optind == argc)
		cli_usage_error(cli, "no command to run");
	inquiry.blamer.confined = tag_get(0, &tag);
	if (inquiry.blamer.confined)
		consult_policy(cli, &spec, &net, &inquiry.blamer);
	status = trace_command(argv + optind, &hooks, &err);
	if (status < 0) {
		cli_fail(&err);
		status = trace_failure_status(&err);
	}
	if (status != EXIT_RUN_FAILED || inquiry.lines.count > 0)
		print_findings(&inquiry, status);
	string_set_free(&inquiry.lines);
	survey_free(inquiry.blamer.survey);
	net_rules_free(&net);
	return status;
}

const struct command command_why = {
	.name = "why",
	.summary = "Run a command, then say what it was denied and what would allow it",
	.arguments = "[OPTIONS] [--] COMMAND [ARGUMENT...]",
	.help = "  --all          also show the harmless probes, and every line\n",
	.main = why_main,
};
