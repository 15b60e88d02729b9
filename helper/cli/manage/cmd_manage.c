/*
 * sandlock manage: what a manager needs root for, through sudo. This is a trust boundary: the
 * arguments are the manager's, and none of them is a path that root writes to, or a policy.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "cli/action/action.h"
#include "cli/inventory/caller.h"
#include "cli/workspace/actions.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/spec/units.h"
#include "lib/state/workspace/tool.h"

#define TEMPORARY "/var/tmp"
#define COPIES "sandlock-collect."
#define ARCHIVE "all.tar"

extern const struct command command_extend, command_restrict, command_resume;

/* Beside collecting, a manager can have root do only these. */
static const struct command *const delegated[] = { &command_extend, &command_restrict,
						   &command_resume, NULL };

static void refuse_other_policy(const struct cli *cli)
{
	if (cli->conf_given)
		cli_usage_error(cli, "a manager cannot choose the policy");
}

/* In a child, as the export leaves its process in a mount namespace. Returns the exit status. */
static int export_to(const char *folder, struct choice choice, const struct policy *policy)
{
	char work[PATH_MAX], manifest[PATH_MAX];
	pid_t child = child_fork(NULL);
	struct error err;
	int status;

	text_format(work, sizeof(work), "%s/work", folder);
	text_format(manifest, sizeof(manifest), "%s/manifest.json", folder);
	/* Standard output is for the archive alone. */
	if (child == 0 && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		exit(EXIT_FAILURE);
	if (child == 0)
		exit(export_each(choice, policy, work, manifest, false, &err) < 0 ? cli_fail(&err)
										  : EXIT_SUCCESS);
	status = child_wait(child);
	if (status < 0)
		log_stderr("cannot run the export: %s", strerror(errno));
	return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Returns the archive, open. */
static int pack(const char *path, struct error *err)
{
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int archive;

	if (folder < 0)
		return fail_errno(err, "cannot open %s", path);
	if (faccessat(folder, "manifest.json", F_OK, 0) < 0)
		return fail(err, "nothing was collected");
	if (tool_run(folder,
		     TOOL("tar", "--create", "--sparse", "--owner=0", "--group=0", "--file",
			  ARCHIVE, "manifest.json",
			  faccessat(folder, "work", F_OK, 0) == 0 ? "work" : NULL),
		     NULL, err) < 0)
		return -1;
	archive = openat(folder, ARCHIVE, O_RDONLY | O_CLOEXEC);
	return archive < 0 ? fail_errno(err, "cannot read %s/" ARCHIVE, path) : archive;
}

/* By the descriptor that we were given: reopening it would be with root's rights. */
static int deliver(int archive, struct error *err)
{
	char block[65536];
	ssize_t size;

	while ((size = read(archive, block, sizeof(block))) > 0)
		if (fd_write_all(STDOUT_FILENO, block, (size_t)size) < 0)
			return fail_errno(err, "cannot write the archive");
	return size < 0 ? fail_errno(err, "cannot read the archive") : 0;
}

/* A collect locks its folder before it writes there, so a full one with no lock was abandoned. */
static bool is_abandoned(int above, const char *name)
{
	AUTO_CLOSE int fd = path_open(above, name, O_RDONLY | O_DIRECTORY,
				      RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	AUTO_CLOSEDIR DIR *list = NULL;
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == 0 &&
	       !(status.st_mode & 077) && (list = path_list(fd)) && path_next(list) &&
	       flock(fd, LOCK_EX | LOCK_NB) == 0;
}

static void clear_abandoned(int above)
{
	AUTO_CLOSEDIR DIR *list = path_list(above);
	const struct dirent *entry;
	struct error err;

	while (list && (entry = path_next(list)))
		if (text_starts(entry->d_name, COPIES) && is_abandoned(above, entry->d_name) &&
		    tool_delete(above, entry->d_name, &err) < 0)
			log_stderr("warning: %s", err.text);
}

static int collect(struct choice choice, const struct policy *policy)
{
	char folder[] = TEMPORARY "/" COPIES "XXXXXX";
	AUTO_CLOSE int above = -1, held = -1, archive = -1;
	sigset_t all, before;
	struct error err;
	int status;

	above = open(TEMPORARY, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* Signals wait until the copies are gone, which only root could delete. */
	sigfillset(&all);
	if (above < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
	    sigprocmask(SIG_BLOCK, &all, &before) < 0 || !mkdtemp(folder) ||
	    (held = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    flock(held, LOCK_SH) < 0) {
		log_stderr("cannot make a folder in " TEMPORARY ": %s", strerror(errno));
		return EXIT_FAILURE;
	}
	clear_abandoned(above);
	status = export_to(folder, choice, policy);
	archive = pack(folder, &err);
	if (archive < 0)
		status = cli_fail(&err);
	if (tool_delete(above, folder + sizeof(TEMPORARY), &err) < 0)
		status = cli_fail(&err);
	(void)sigprocmask(SIG_SETMASK, &before, NULL);
	return archive >= 0 && deliver(archive, &err) < 0 ? cli_fail(&err) : status;
}

static int manage_collect(struct cli *cli, int argc, char **argv)
{
	struct selection selection = { 0 };
	const char *workdir = NULL;
	struct policy *policy;
	int status = EXIT_FAILURE;

	selection_parse(&selection, cli, argc, argv, CLI_FLAGS({ "workdir", .value = &workdir }));
	refuse_other_policy(cli);
	if (selection.name_count != !(selection.all || selection.group))
		cli_usage_error(cli, "give one of NAME, --group and --all");
	if (isatty(STDOUT_FILENO))
		cli_usage_error(cli, "this writes a tar archive; add `> answers.tar`");
	policy = cli_load_policy(cli, POLICY_TRUSTED);
	if (policy && caller_is_a_manager(policy))
		status = collect(
			(struct choice){ selection.name, selection.group, .workdir = workdir },
			policy);
	else
		log_stderr("the policy makes you nobody's manager");
	policy_free(policy);
	return status;
}

static int find_manager(uid_t *uid, struct error *err)
{
	const char *text = getenv("SUDO_UID");
	int64_t number;

	if (getuid() != 0 || !text || units_integer(text, &number, err) < 0 || number < 1 ||
	    number >= UINT32_MAX)
		return fail(err, "a manager runs this through sudo; root needs no `manage`");
	if (tag_get(0, &(struct tag){ 0 }))
		return fail(err, "this cannot be used from inside a sandbox");
	*uid = (uid_t)number;
	return 0;
}

static int manage_main(struct cli *cli, int argc, char **argv)
{
	const struct command *const *command = delegated;
	const char *word = argc > 1 ? argv[1] : "";
	struct action action;
	struct error err;
	uid_t manager;

	while (*command && strcmp(word, (*command)->name) != 0)
		command++;
	if (!*command && strcmp(word, "collect") != 0) {
		cli_parse(cli, argc, argv, NULL);
		cli_usage_error(cli, "choose one of extend, restrict, resume and collect");
	}
	if (find_manager(&manager, &err) < 0)
		return cli_fail(&err);
	caller_act_for(manager);
	umask(022);
	if (!*command)
		return manage_collect(cli, argc - 1, argv + 1);
	cli->command = *command;
	action = cli->command->parse(cli, argc - 1, argv + 1);
	refuse_other_policy(cli);
	return action_run(cli, &action);
}

const struct command command_manage = {
	.name = "manage",
	.summary = "Through sudo, for a manager: extend, restrict, resume, or collect work",
	.arguments = "(extend ... | restrict ... | resume ... | collect (NAME | --group G | --all) "
		     "[--workdir D] > FILE)",
	.help = "  --workdir D    collect the workspaces for this folder, not for the policy's\n"
		"  --group G      the members of G that the caller manages\n"
		"  --all          all that the caller manages\n",
	.main = manage_main,
};
