/*
 * sandlock manage: what a manager needs root for. It is run by sudo, or for a confined manager by
 * their deputy. This is a trust boundary: the arguments are the manager's, and none of them is a
 * policy, or a path that root looks up.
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

extern const struct command command_extend, command_ready, command_restrict, command_resume;

/* Beside collecting, a manager can have root do only these. */
static const struct command *const delegated[] = { &command_extend, &command_ready,
						   &command_restrict, &command_resume, NULL };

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

/* A manager who is confined as a candidate is no manager meanwhile, by whatever way they ask. */
static int admit(const struct inventory *inventory, struct spec *own, struct error *err)
{
	struct terms terms;
	int confined;

	if (account_by_uid(&own->account, caller_uid(), err) < 0 ||
	    (confined = inventory_resolve(inventory, own, &terms, NULL, err)) < 0)
		return -1;
	if (confined && terms.of[SET_ENFORCE] && admission_is_sealed(own))
		return fail(err, DEPUTY_NOT_IN_EXAM);
	return caller_is_a_manager(inventory->policy)
		       ? 0
		       : fail(err, "the policy makes you nobody's manager");
}

static int resolve_as(const struct account *manager, const char *path, char out[PATH_MAX],
		      struct error *err)
{
	const struct rights rights = account_rights(manager);

	if (rights_borrow(&rights) < 0)
		return fail_errno(err, "cannot take the manager's rights");
	choice_resolve(path, out);
	return rights_return(&rights) < 0 ? fail_errno(err, "cannot take root's rights back") : 0;
}

static struct choice parse_collect(struct cli *cli, int argc, char **argv)
{
	struct selection selection = { 0 };
	const char *workdir = NULL;

	selection_parse(&selection, cli, argc, argv, CLI_FLAGS({ "workdir", .value = &workdir }));
	refuse_other_policy(cli);
	if (selection.name_count != !(selection.all || selection.group))
		cli_usage_error(cli, "give one of NAME, --group and --all");
	if (isatty(STDOUT_FILENO))
		cli_usage_error(cli, "this writes a tar archive; add `> answers.tar`");
	return (struct choice){ selection.name, selection.group, .workdir = workdir };
}

/* With no command, it collects. */
static int act_for_manager(struct cli *cli, const struct command *command, struct choice choice,
			   int argc, char **argv)
{
	AUTO_INVENTORY struct inventory inventory = { 0 };
	AUTO_SPEC struct spec own;
	char workdir[PATH_MAX];
	struct action action;
	struct error err;

	spec_init(&own, SPEC_LOGIN);
	if (inventory_open(&inventory, cli, INVENTORY_LOOK, &err) < 0 ||
	    admit(&inventory, &own, &err) < 0 ||
	    (choice.workdir && resolve_as(&own.account, choice.workdir, workdir, &err) < 0))
		return cli_fail(&err);
	choice.workdir = choice.workdir ? workdir : NULL;
	if (!command)
		return collect(choice, inventory.policy);
	cli->command = command;
	if (command->main)
		return command->main(cli, argc, argv);
	action = command->parse(cli, argc, argv);
	refuse_other_policy(cli);
	return action_run(cli, &action);
}

static int find_manager(uid_t *uid, struct error *err)
{
	const char *text = getenv("SUDO_UID");
	int64_t number;

	if (!text || units_integer(text, &number, err) < 0 || number < 1 || number >= UINT32_MAX)
		return fail(err, "a manager runs this through sudo; root needs no `manage`");
	if (tag_get(0, &(struct tag){ 0 }))
		return fail(err, "inside a sandbox, run `sandlock manage` without sudo");
	*uid = (uid_t)number;
	return 0;
}

/* Rewrites the argument that ends in `path`, since the deputy has another working folder. */
static void make_absolute(char **argv, const char *path)
{
	static char word[2 * PATH_MAX];
	char cwd[PATH_MAX];

	while (strchr(*argv, '\0') != strchr(path, '\0'))
		argv++;
	if (getcwd(cwd, sizeof(cwd)) &&
	    text_format(word, sizeof(word), "%.*s%s/%s", (int)(path - *argv), *argv, cwd, path))
		*argv = word;
}

static int manage_main(struct cli *cli, int argc, char **argv)
{
	const struct command *const *command = delegated;
	const char *word = argc > 1 ? argv[1] : "";
	struct choice choice = { 0 };
	struct error err;
	uid_t manager;
	int status;

	while (*command && strcmp(word, (*command)->name) != 0)
		command++;
	if (!*command && strcmp(word, "collect") != 0) {
		cli_parse(cli, argc, argv, NULL);
		cli_usage_error(cli, "choose one of extend, restrict, resume, ready and collect");
	}
	if (!*command)
		choice = parse_collect(cli, argc - 1, argv + 1);
	if (getuid() != 0 && choice.workdir && choice.workdir[0] != '/')
		make_absolute(argv, choice.workdir);
	if (getuid() != 0)
		return deputy_run(cli, argc - 1, argv + 1, &status)
			       ? status
			       : cli_fail(deputy_explain_absence(word, &err));
	if (find_manager(&manager, &err) < 0)
		return cli_fail(&err);
	caller_act_for(manager);
	umask(022);
	return act_for_manager(cli, *command, choice, argc - 1, argv + 1);
}

const struct command command_manage = {
	.name = "manage",
	.summary = "For a manager: collect work, and the acts that need root",
	.arguments = "(extend ... | restrict ... | resume ... | ready ... | "
		     "collect (NAME | --group G | --all) [--workdir D] > FILE)",
	.help = "  --workdir D    collect the workspaces for this folder, not for the policy's\n"
		"  --group G      the members of G that the caller manages\n"
		"  --all          all that the caller manages\n",
	.main = manage_main,
};
