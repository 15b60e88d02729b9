/* `sandlock why`: runs a command, and then says what it was denied, and what would allow it. */
#include "cli/common/cli.h"
#include "cli/run/run.h"
#include "cli/trace/why.h"
#include "lib/base/log.h"

#define MAX_SHOWN 40
#define MAX_KEPT 10000

struct findings {
	struct string_set lines;
	struct advice advice;
	bool ours;
};

struct inquiry {
	struct surroundings around;
	bool all, met_harmless, met_run, overflowed;
	struct findings findings[HARMLESS]; /* by certainty */
	pid_t at_dead_end;
	/* A program that is refused a path often tries it in another way. */
	pid_t last_process;
	struct access last;
};

/* The resolver asks for a name again with each domain of its search list. */
static bool repeats(struct inquiry *inquiry, pid_t process, const struct access *access)
{
	const struct access *last = &inquiry->last;
	size_t length = strlen(last->path);

	if (!access || !access->path[0])
		return false;
	if (inquiry->last_process == process && text_starts(access->path, last->path) &&
	    access->path[length] == (access->kind == ACCESS_CONNECT ? '.' : '\0') &&
	    (access_right(access) != FS_WRITE_FILE || access_right(last) == FS_WRITE_FILE))
		return true;
	inquiry->last_process = process;
	inquiry->last = *access;
	return false;
}

static void record(struct inquiry *inquiry, const struct access *access, const struct blame *blame)
{
	const struct traced_thread *thread = blame->thread;
	struct findings *findings;
	char line[6 * PATH_MAX];
	struct error err;

	inquiry->met_harmless |= blame->certainty == HARMLESS;
	if (!inquiry->all &&
	    (blame->certainty == HARMLESS || inquiry->at_dead_end == thread->process ||
	     repeats(inquiry, thread->process, access)))
		return;
	if (blame->dead_end)
		inquiry->at_dead_end = thread->process;
	findings = &inquiry->findings[inquiry->all ? CERTAIN : blame->certainty];
	text_format(line, sizeof(line), "%s could not %s: %s%s%s", thread->command, blame->what,
		    blame->cause, blame->change_count ? " " : "",
		    blame->change_count ? blame->outcome : "");
	findings->ours |= blame->ours;
	if (findings->lines.count == MAX_KEPT || string_set_add(&findings->lines, line, &err) < 0 ||
	    (blame->certainty != HARMLESS && advice_take(&findings->advice, blame, &err) < 0))
		inquiry->overflowed = true;
}

/* It is large, and most calls leave it untouched, so only its head is cleared. */
static struct blame *new_blame(const struct inquiry *inquiry, const struct traced_thread *thread)
{
	static struct blame blame;

	blame.around = &inquiry->around;
	blame.thread = thread;
	blame.certainty = CERTAIN;
	blame.ours = true;
	blame.dead_end = false;
	blame.cause[0] = '\0';
	blame.outcome = "would allow it";
	blame.change_count = 0;
	return &blame;
}

static void called(void *context, struct traced_thread *thread)
{
	(void)context;
	access_decode(thread);
}

static void returned(void *context, struct traced_thread *thread)
{
	struct inquiry *inquiry = context;
	const struct accesses *notes = &thread->notes;
	int errnum = thread->result < 0 ? (int)-thread->result : 0;
	struct blame *blame = new_blame(inquiry, thread);

	if (!errnum && notes->of[0].kind == ACCESS_RUN) {
		inquiry->met_run |= tag_is_nested(thread->tid);
		if (inquiry->at_dead_end == thread->process)
			inquiry->at_dead_end = 0;
	}
	if (errnum && (blame_limit(blame, notes->of, errnum) ||
		       blame_call(new_blame(inquiry, thread), errnum))) {
		record(inquiry, NULL, blame);
		return;
	}
	for (const struct access *access = notes->of; access < notes->of + ARRAY_SIZE(notes->of);
	     access++)
		if (access->kind && (access->kind < ACCESS_CONNECT ? blame_file : blame_network)(
					    new_blame(inquiry, thread), access, errnum))
			record(inquiry, access, blame);
}

static void killed(void *context, const struct traced_thread *thread, int signal)
{
	struct blame *blame = new_blame(context, thread);

	if (blame_signal(blame, signal))
		record(context, NULL, blame);
}

static void print_lines(const struct inquiry *inquiry, const struct string_set *lines)
{
	size_t shown = inquiry->all ? lines->count : MIN(lines->count, MAX_SHOWN);

	for (size_t i = 0; i < shown; i++)
		log_stderr("%s", lines->items[i]);
	if (shown < lines->count)
		log_stderr("and %zu more; --all shows them", lines->count - shown);
}

/* When no wall was named. Only a success, or a failure with another cause, clears the sandbox. */
static void print_conclusion(const struct inquiry *inquiry, bool failed)
{
	const struct surroundings *around = &inquiry->around;
	bool explained = inquiry->findings[CERTAIN].lines.count > 0;

	if (!around->confined)
		log_stderr("this login is not in a sandbox, or in one with enforce = false");
	else if (failed && (around->in_run || inquiry->met_run))
		log_stderr("cannot tell whether the `sandlock run` that it is in stood in its way");
	else if (failed && !explained && inquiry->met_harmless)
		log_stderr("it was denied only what is usually harmless; --all shows that");
	else if (failed && !explained)
		log_stderr(
			"cannot tell why it failed: no refusal was seen, but that leaves what the "
			"sandbox hides, and what happens in a server that was already running");
	else if (!failed || !around->older)
		log_stderr("the sandbox stood in the way of nothing%s", explained ? " else" : "");
}

static void print_findings(const struct inquiry *inquiry, bool failed, const char *conf)
{
	const struct findings *findings = &inquiry->findings[CERTAIN];

	print_lines(inquiry, &findings->lines);
	if (failed && !findings->ours && inquiry->findings[POSSIBLE].lines.count) {
		findings = &inquiry->findings[POSSIBLE];
		log_stderr("it is not certain that the sandbox made it fail, but:");
		print_lines(inquiry, &findings->lines);
	}
	if (inquiry->overflowed)
		log_stderr("there were more than could be kept");
	if (!findings->ours)
		print_conclusion(inquiry, failed);
	if (inquiry->around.older && (failed || findings->ours))
		log_stderr("this shell has older walls than the policy's; a new login has the new "
			   "ones, but not inside a tmux or screen that began before the change");
	else if (findings->ours && !inquiry->around.spec && !inquiry->around.in_run)
		log_stderr("the settings of this sandbox cannot be read from here, so these causes "
			   "are guesses");
	advice_print(&findings->advice, &inquiry->around, conf);
}

static int why_main(struct cli *cli, int argc, char **argv)
{
	static struct inquiry inquiry;
	struct trace_hooks hooks = { called, returned, NULL, &inquiry, killed };
	struct error err;
	int status;

	cli_parse(cli, argc, argv, CLI_FLAGS({ "all", .given = &inquiry.all }));
	if (optind == argc)
		cli_usage_error(cli, "no command to run");
	surroundings_find(&inquiry.around, cli->conf);
	status = trace_command(argv + optind, &hooks, &err);
	if (status < 0) {
		cli_fail(&err);
		status = trace_failure_status(&err);
	}
	if (status != EXIT_RUN_FAILED || inquiry.findings[CERTAIN].lines.count > 0)
		print_findings(&inquiry, status != 0, cli->conf);
	for (size_t i = 0; i < ARRAY_SIZE(inquiry.findings); i++) {
		string_set_free(&inquiry.findings[i].lines);
		advice_free(&inquiry.findings[i].advice);
	}
	surroundings_free(&inquiry.around);
	return status;
}

const struct command command_why = {
	.name = "why",
	.summary = "Run a command, then say what it was denied and what would allow it",
	.arguments = "[OPTIONS] [--] COMMAND [ARGUMENT...]",
	.help = "  --all          also show the harmless probes, and every line\n",
	.main = why_main,
};
