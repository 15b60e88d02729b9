/* `sandlock learn`: runs a command, and writes the least settings under which it would have run. */
#include <inttypes.h>
#include <netinet/in.h>

#include "cli/common/cli.h"
#include "cli/run/run.h"
#include "cli/trace/learn.h"
#include "launch/builder/containers.h"
#include "launch/filter/filter.h"
#include "lib/base/array.h"
#include "lib/base/destination.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"

#define PORTS (UINT16_MAX + 1)
#define MAX_WORDS 64
#define SIZE_STEP (16 * MIB)

struct lesson {
	struct needed_paths paths;
	struct peaks peaks;
	bool connects[PORTS], binds[PORTS];
	bool uses_network, calls_loopback, can_have_containers;
	struct string_set destinations, calls, names;
};

static void add_word(struct lesson *lesson, struct string_set *words, const char *word)
{
	struct error err;

	if (words->count < MAX_WORDS && string_set_add(words, word, &err) < 0)
		lesson->paths.out_of_memory = true;
}

static void add_address(struct lesson *lesson, const struct access *access)
{
	struct destination to =
		destination_from_socket(access->protocol, (const void *)&access->address);

	lesson->uses_network = true;
	if (access->protocol == IPPROTO_TCP)
		(access->kind == ACCESS_BIND ? lesson->binds
					     : lesson->connects)[access_port(access)] = true;
	if (access->kind != ACCESS_CONNECT)
		return;
	lesson->calls_loopback |= access->protocol == IPPROTO_TCP && destination_is_loopback(&to);
	add_word(lesson, &lesson->destinations, destination_text(&to).text);
}

static void add_call(struct lesson *lesson, const char *call)
{
	enum allow_id row = allow_find_call(call);

	if (row == ALLOW_COUNT || (row == ALLOW_CONTAINERS && !lesson->can_have_containers))
		add_word(lesson, &lesson->calls, call);
	else
		add_word(lesson, &lesson->names, allow_table[row].name);
}

static void add_path(struct lesson *lesson, const struct access *access)
{
	enum allow_id row = access_allowed_by(access);

	if (row == ALLOW_COUNT ||
	    survey_ask(lesson->paths.base, access->path, access_right(access)).allowed)
		learn_paths_add(&lesson->paths, access);
	else
		add_word(lesson, &lesson->names, allow_table[row].name);
}

static void called(void *context, struct traced_thread *thread)
{
	struct lesson *lesson = context;

	access_decode(thread);
	learn_paths_weigh(&lesson->paths, thread->notes.of);
	learn_peaks_call(&lesson->peaks, thread);
}

static void returned(void *context, struct traced_thread *thread)
{
	struct lesson *lesson = context;
	const struct accesses *notes = &thread->notes;
	bool done = thread->result >= 0;

	/* Libraries try io_uring, and do as well without. */
	if (done && filter_denies_by_default(thread->call, thread->args) &&
	    strncmp(thread->call, "io_uring", strlen("io_uring")) != 0)
		add_call(lesson, trace_call_is(thread, " clone ") ? "unshare" : thread->call);
	for (const struct access *access = notes->of; access < notes->of + ARRAY_SIZE(notes->of);
	     access++) {
		if (access->kind >= ACCESS_CONNECT && (done || thread->result == -EINPROGRESS))
			add_address(lesson, access);
		else if (access->kind != ACCESS_NONE && done)
			add_path(lesson, access);
	}
	/* The kernel itself opens a script's interpreter. */
	if (done && notes->of[0].kind == ACCESS_RUN) {
		struct access program = { .kind = ACCESS_RUN };

		if (readlink(proc_path(thread->tid, "exe").text, program.path, PATH_MAX - 1) > 0)
			learn_paths_add(&lesson->paths, &program);
	}
}

static void process(void *context, pid_t pid, bool begun)
{
	learn_peaks_process(&((struct lesson *)context)->peaks, pid, begun);
}

/* A failed write shows in ferror(), which is asked once at the end. */
#define put(out, ...) ((void)fprintf(out, __VA_ARGS__))

static void put_string(FILE *out, const char *start, const char *text)
{
	char quoted[4 * PATH_MAX];

	put(out, "\"%s%s", start, text_quote(quoted, sizeof(quoted), text) + 1);
}

static void put_paths(FILE *out, const struct needed_paths *paths, enum setting_id id,
		      enum need need)
{
	const char *separator = "";

	put(out, "%s = [", setting_name(id));
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->all[i]->path;
		bool at_home = paths->home[1] && path_within(path, paths->home);

		if (paths->all[i]->needs != need)
			continue;
		put(out, "%s\n  ", separator);
		put_string(out, at_home ? "~" : "", path + (at_home ? strlen(paths->home) : 0));
		separator = ",";
	}
	put(out, "%s];\n", *separator ? "\n" : " ");
}

static void put_words(FILE *out, const char *name, const struct string_set *words)
{
	if (words->count == 0)
		return;
	put(out, "%s = [ ", name);
	for (size_t i = 0; i < words->count; i++)
		put(out, "%s\"%s\"", i ? ", " : "", words->items[i]);
	put(out, " ];\n");
}

static void put_ports(FILE *out, enum setting_id id, const bool *used)
{
	const char *separator = "";

	put(out, "%s = [", setting_name(id));
	for (int port = 0; port < PORTS; port++) {
		if (used[port]) {
			put(out, "%s %d", separator, port);
			separator = ",";
		}
	}
	put(out, " ];\n");
}

static void put_network(FILE *out, const struct lesson *lesson)
{
	if (!lesson->uses_network) {
		put(out, "network = \"none\";\n");
		return;
	}
	if (lesson->binds[0] && lesson->calls_loopback)
		put(out,
		    "# No tcp_connect: it calls a port of its own, which differs each time.\n");
	else
		put_ports(out, SET_TCP_CONNECT, lesson->connects);
	put_ports(out, SET_TCP_BIND, lesson->binds);
	if (!landlock_offered().ports)
		put(out,
		    "best_effort = [ \"tcp_connect\", \"tcp_bind\" ];  # they need Linux 6.7\n");
	if (lesson->destinations.count > 0)
		put(out, "# Where it went. Prefer names for the addresses that may change.\n");
	put_words(out, "# net_allow", &lesson->destinations);
}

static int64_t mebibytes_with_headroom(int64_t bytes)
{
	return roundup(bytes + bytes / 2 + 2 * SIZE_STEP, SIZE_STEP) / MIB;
}

static void put_budget(FILE *out, const struct lesson *lesson)
{
	const struct peaks *peaks = &lesson->peaks;

	put(out, "max_memory = \"%" PRId64 "M\";  # it used %s",
	    mebibytes_with_headroom(MAX(peaks->memory, peaks->memory_asked)),
	    text_size(peaks->memory).text);
	if (peaks->memory_asked > peaks->memory + SIZE_STEP)
		put(out, ", and asked for %s", text_size(peaks->memory_asked).text);
	put(out, "\nmax_processes = %" PRId64 ";  # it had %" PRId64 "\n", 2 * peaks->processes + 2,
	    peaks->processes);
	if (lesson->paths.runs_java)
		put(out, "virtual_proc = false;  # or Java would keep its heap to a quarter of "
			 "max_memory\n");
}

/* The caller frees it. */
static char *write_settings(const struct lesson *lesson, const char *command, int status)
{
	const struct needed_paths *paths = &lesson->paths;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	bool failed;

	if (!out)
		return NULL;
	put(out, "# What ");
	put_string(out, "", command);
	put(out, " needed in one run, which ended with status %d.\n", status);
	put_paths(out, paths, SET_FS_READABLE, NEED_READ);
	put_paths(out, paths, SET_FS_WRITABLE, NEED_WRITE);
	if (paths->lists_root)
		put(out, "fs_base = \"full\";  # it listed /\n");
	if (paths->uses_tmp)
		put(out, "private_tmp = \"%" PRId64 "M\";\n",
		    mebibytes_with_headroom(paths->tmp_bytes + SIZE_STEP));
	put_words(out, setting_name(SET_ALLOW), &lesson->names);
	put_words(out, setting_name(SET_ALLOW_SYSCALLS), &lesson->calls);
	put_budget(out, lesson);
	put_network(out, lesson);
	failed = ferror(out) || paths->out_of_memory || lesson->peaks.out_of_memory;
	if (fclose(out) != 0 || failed)
		free(take_ptr(text));
	return text;
}

/* What an empty allow-list leaves open. */
static struct survey *survey_base(struct spec *spec, struct error *err)
{
	spec->settings.values[SET_FS_READABLE].given = true;
	if (run_find_caller(&spec->account, err) < 0 || spec_finish(spec, err) < 0)
		return NULL;
	return survey_open(spec, err);
}

static int learn(struct lesson *lesson, char **argv, const char *file, struct error *err)
{
	struct trace_hooks hooks = { called, returned, process, lesson, NULL };
	AUTO_FREE char *text = NULL;
	struct output output;
	int status;

	if (output_open(&output, file, err) < 0) {
		err->errnum = 0;
		return -1;
	}
	status = trace_command(argv, &hooks, err);
	if (status < 0)
		return -1;
	learn_paths_fold(&lesson->paths);
	text = write_settings(lesson, argv[0], status);
	if ((text ? output_write(&output, text, err) : fail_memory(err)) < 0) {
		err->errnum = 0;
		return -1;
	}
	if (status != 0)
		log_stderr("warning: the command ended with status %d, so %s may lack what it "
			   "would have needed next",
			   status, file);
	return status;
}

static int learn_main(struct cli *cli, int argc, char **argv)
{
	static struct lesson lesson;
	const char *file = NULL;
	struct survey *base;
	char home[PATH_MAX];
	AUTO_SPEC struct spec spec;
	struct error err;
	struct tag tag;
	int status;

	spec_init(&spec, SPEC_RUN);
	cli_parse(cli, argc, argv, CLI_FLAGS({ "output", .value = &file, .letter = 'o' }));
	if (!file || optind == argc)
		cli_usage_error(cli, "%s", file ? "no command to run" : "--output is needed");
	base = survey_base(&spec, &err);
	if (!base) {
		cli_fail(&err);
		return EXIT_RUN_FAILED;
	}
	lesson.can_have_containers = !containers_obstacle(&spec);
	/* A run inside a sandbox has no mounts of its own. */
	lesson.paths = (struct needed_paths){ base, realpath(spec.account.home, home) ? home : "/",
					      !tag_get(0, &tag), .all = NULL };
	status = learn(&lesson, argv + optind, file, &err);
	learn_paths_free(&lesson.paths);
	survey_free(base);
	if (status >= 0)
		return status;
	cli_fail(&err);
	return trace_failure_status(&err);
}

const struct command command_learn = {
	.name = "learn",
	.summary = "Run a command, and write the settings that it needs",
	.arguments = "--output FILE [--] COMMAND [ARGUMENT...]",
	.help = "  -o, --output FILE  for `sandlock run --settings`, or to paste into a profile\n",
	.main = learn_main,
};
