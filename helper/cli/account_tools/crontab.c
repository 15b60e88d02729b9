/* Stands in for crontab. Files are read, and the editor runs, inside the walls. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "cli/account_tools/tools.h"
#include "cli/common/cli.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

struct table {
	size_t size;
	char text[BROKER_MAX_CRONTAB + 1];
};

static int run(enum broker_request type, int in, int out, struct error *err)
{
	AUTO_FCLOSE FILE *errors = NULL;
	AUTO_FREE char *line = NULL;
	AUTO_CLOSE int reply = -1;
	size_t size = 0;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0 || !(errors = fdopen(ends[0], "r")))
		return fail_errno(err, "cannot make a pipe");
	reply = request_start(type, in, out, ends[1], err);
	fd_close(&ends[1]);
	if (reply < 0)
		return -1;
	while (getline(&line, &size, errors) > 0)
		if (!strstr(line, BROKER_NO_CACHE))
			(void)fputs(line, stderr);
	return request_finish(reply, err);
}

static int copy_to_pipe(const char *text, size_t size)
{
	AUTO_CLOSE int reader = -1, writer = -1;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return -1;
	reader = ends[0];
	writer = ends[1];
	if (fcntl(writer, F_SETPIPE_SZ, (int)size + 1) < 0 || fd_write_all(writer, text, size) < 0)
		return -1;
	return take_fd(&reader);
}

static int run_without_input(enum broker_request type, int out, struct error *err)
{
	AUTO_CLOSE int nothing = copy_to_pipe("", 0);

	return nothing < 0 ? fail_errno(err, "cannot make a pipe") : run(type, nothing, out, err);
}

/* `path` is NULL for standard input. */
static int read_table(struct table *table, const char *path, struct error *err)
{
	AUTO_FCLOSE FILE *file = path ? fopen(path, "re") : NULL;
	FILE *in = path ? file : stdin;

	table->size = in ? fread(table->text, 1, sizeof(table->text), in) : 0;
	if (!in || ferror(in))
		return fail_errno(err, "cannot read %s", path ? path : "standard input");
	if (table->size > BROKER_MAX_CRONTAB)
		return fail(err, "a crontab may hold at most %s",
			    text_size(BROKER_MAX_CRONTAB).text);
	return 0;
}

static int copy_table(const struct table *table)
{
	AUTO_CLOSE int copy = memfd_create("crontab", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	/* As under fs_noexec. */
	if (copy < 0 && errno == ENOSYS)
		return copy_to_pipe(table->text, table->size);
	if (copy < 0 || fd_write_all(copy, table->text, table->size) < 0 ||
	    lseek(copy, 0, SEEK_SET) < 0 || fcntl(copy, F_ADD_SEALS, BROKER_SEALS) < 0)
		return -1;
	return take_fd(&copy);
}

static int install(const struct table *table, struct error *err)
{
	AUTO_CLOSE int copy = copy_table(table);

	if (copy < 0)
		return fail_errno(err, "cannot copy the crontab");
	return run(BROKER_CRONTAB_INSTALL, copy, STDOUT_FILENO, err);
}

static bool confirm(const char *question)
{
	char answer[16];

	(void)fprintf(stderr, "%s (y/n) ", question);
	return fgets(answer, sizeof(answer), stdin) && (answer[0] == 'y' || answer[0] == 'Y');
}

static int edit_draft(const char *draft, struct error *err)
{
	static struct table before, after;
	int status;

	if (read_table(&before, draft, err) < 0)
		return -1;
	do {
		if (editor_run(draft, err) < 0 || read_table(&after, draft, err) < 0)
			return -1;
		if (after.size == before.size && memcmp(after.text, before.text, after.size) == 0) {
			(void)fputs("crontab: no changes made\n", stderr);
			return 0;
		}
		status = install(&after, err);
	} while (status > 0 && isatty(STDIN_FILENO) && confirm("Edit it again?"));
	return status;
}

/* A private /tmp ends with the sandbox. */
static bool copy_to_home(const char *draft, char copy[PATH_MAX])
{
	const char *home = getenv("HOME");
	AUTO_CLOSE int from = open(draft, O_RDONLY | O_CLOEXEC), to = -1;
	ssize_t sent;

	if (from < 0 || !home || !text_format(copy, PATH_MAX, "%s%s", home, strrchr(draft, '/')) ||
	    (to = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		return false;
	while ((sent = sendfile(to, from, NULL, MIB)) > 0)
		continue;
	if (sent < 0)
		(void)unlink(copy);
	return sent == 0;
}

static int edit(struct error *err)
{
	const char *folder = getenv("TMPDIR");
	AUTO_CLOSE int fd = -1;
	char draft[PATH_MAX], copy[PATH_MAX];
	int status;

	/* Editors know the syntax by this name. */
	text_format(draft, sizeof(draft), "%s/crontab.XXXXXX", folder && *folder ? folder : "/tmp");
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return fail_errno(
			err, "set TMPDIR to a folder that you can write in; cannot make %s", draft);
	/* Status 1 says that there is none yet. */
	status = run_without_input(BROKER_CRONTAB_LIST, fd, err);
	if (status == 0 || status == 1) {
		status = edit_draft(draft, err);
		if (status != 0) {
			log_stderr("the crontab is unchanged; your edits are in %s",
				   copy_to_home(draft, copy) ? copy : draft);
			return status;
		}
	}
	return unlink(draft) < 0 && status == 0 ? fail_errno(err, "cannot delete %s", draft)
						: status;
}

static int perform(int action, const char *file, bool ask, struct error *err)
{
	static struct table table;

	switch (action) {
	case 'e':
		return edit(err);
	case 'l':
		return run_without_input(BROKER_CRONTAB_LIST, STDOUT_FILENO, err);
	case 'r':
		return ask && !confirm("Delete your crontab?")
			       ? 0
			       : run_without_input(BROKER_CRONTAB_REMOVE, STDOUT_FILENO, err);
	default:
		return read_table(&table, file && strcmp(file, "-") != 0 ? file : NULL, err) < 0
			       ? -1
			       : install(&table, err);
	}
}

int crontab_main(int argc, char **argv)
{
	bool ask = false, wrong = false;
	int option, action = 0, status;
	struct error err;

	while ((option = getopt(argc, argv, "eilru:")) != -1) {
		if (option == 'i') {
			ask = true;
		} else if (option == 'u') {
			wrong |= !request_is_for_self(optarg);
		} else {
			wrong |= action || option == '?';
			action = option;
		}
	}
	/* With no argument, a slip at a terminal would end in an empty crontab. */
	if (wrong || argc - optind > !action ||
	    (!action && optind == argc && isatty(STDIN_FILENO))) {
		log_stderr("in a sandbox, crontab takes FILE, -, -e, -l or [-i] -r, for your own "
			   "account");
		return EXIT_FAILURE;
	}
	status = perform(action, argv[optind], ask, &err);
	return status < 0 ? cli_fail(&err) : status;
}
