/* sandlock workspace: where a workspace is, what it has changed, and a copy of that. */
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "cli/common/cli.h"
#include "cli/workspace/changes.h"
#include "cli/workspace/workspace_choice.h"
#include "lib/base/log.h"
#include "lib/base/path.h"

enum option_id {
	OPTION_PATH = CLI_OWN_OPTION,
	OPTION_DIFF,
	OPTION_EXPORT,
	OPTION_FULL,
	OPTION_WORKDIR,
	OPTION_GROUP,
	OPTION_ALL,
};

struct request {
	struct choice choice;
	enum option_id action;
	const char *export_dir;
	bool full;
	int64_t began;
	json_object *report; /* with --json: an object for each workspace */
};

/* One workspace's turn. */
struct turn {
	const struct request *request;
	struct workspace *workspace;
	struct rights user;
	json_object *json, *changes;
};

static bool is_for_many(const struct request *request)
{
	return !request->choice.name;
}

static void print_line(const char *first, const char *second)
{
	char escaped[4 * PATH_MAX];

	printf("%s", text_escape(escaped, sizeof(escaped), first));
	printf("%s\n", text_escape(escaped, sizeof(escaped), second));
}

static int show_path(struct turn *turn, struct error *err)
{
	const struct workspace *ws = turn->workspace;
	bool exists = access(ws->path, F_OK) == 0;
	int64_t used = 0;

	if (!turn->json) {
		print_line("", ws->path);
		return 0;
	}
	if (exists && (used = workspace_used(ws, err)) < 0)
		return -1;
	json_object_object_add(turn->json, "exists", json_object_new_boolean(exists));
	json_object_object_add(turn->json, "used_bytes", json_object_new_int64(used));
	json_object_object_add(turn->json, "max_disk",
			       cli_json_limit(ws->max_disk ? ws->max_disk : SETTING_OFF));
	return 0;
}

static int show_change(const struct change *change, void *context)
{
	const struct turn *turn = context;
	bool many = is_for_many(turn->request);
	char lead[NAME_MAX + 8], path[PATH_MAX + 1];
	json_object *entry;

	text_format(path, sizeof(path), "%s%s", change->path,
		    S_ISDIR(change->status.st_mode) ? "/" : "");
	if (!turn->json) {
		text_format(lead, sizeof(lead), "%c %s%s", change->kind,
			    many ? turn->workspace->account : "", many ? "/" : "");
		print_line(lead, path);
		return 0;
	}
	entry = json_object_new_object();
	json_object_object_add(entry, "change",
			       cli_json_text(change->kind == CHANGE_ADDED     ? "added"
					     : change->kind == CHANGE_DELETED ? "deleted"
									      : "modified"));
	json_object_object_add(entry, "path", cli_json_text(path));
	return json_object_array_add(turn->changes, entry);
}

static int show_changes(struct turn *turn, struct error *err)
{
	struct changes changes = { .user = &turn->user, .visit = show_change, .context = turn };

	if (turn->json) {
		turn->changes = json_object_new_array();
		json_object_object_add(turn->json, "changes", turn->changes);
	}
	if (changes_walk(turn->workspace, &changes, err) < 0)
		return -1;
	return changes.problems
		       ? fail(err, "the list for %s is incomplete", turn->workspace->account)
		       : 0;
}

/* A link on the way could be a user's, and would have root write wherever they chose. */
static int open_or_make(const char *path, bool *made)
{
	const uint64_t resolve = geteuid() == 0 ? RESOLVE_NO_SYMLINKS : 0;
	int fd = path_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, resolve);
	AUTO_CLOSE int parent = -1;
	char folder[PATH_MAX], last[PATH_MAX];
	const char *name;

	if (fd >= 0 || errno != ENOENT || !text_format(folder, sizeof(folder), "%s", path))
		return fd;
	/* Both of these write in their argument. */
	name = basename(memcpy(last, folder, strlen(folder) + 1));
	parent = path_open(AT_FDCWD, dirname(folder), O_PATH | O_DIRECTORY, resolve);
	*made = parent >= 0 && mkdirat(parent, name, 0700) == 0;
	return *made ? path_open(parent, name, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS) : -1;
}

/* Whoever else could write in the folder could read the answers, and redirect what root writes. */
static int check_private(int fd, const char *path, const char *name, struct error *err)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return fail_errno(err, "cannot examine %s", path);
	if (geteuid() == 0 && (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH)))
		return fail(err,
			    "%s%s%s can be written by others than root; export to a folder that "
			    "does not exist yet",
			    path, name[0] ? "/" : "", name);
	return 0;
}

/* Only the exporter may look into a folder that we make: it holds the class's answers. */
static int open_export_dir(const struct turn *turn, struct error *err)
{
	const char *path = turn->request->export_dir, *account = turn->workspace->account;
	bool made = false;
	AUTO_CLOSE int top = open_or_make(path, &made);
	AUTO_CLOSE int own = -1;
	char real[PATH_MAX];

	if (top < 0 && errno == ELOOP)
		return fail(err, "%s leads through a symbolic link; name the folder's true path",
			    path);
	if (top < 0 || path_canonical(top, real) < 0)
		return fail_errno(err, "cannot make the folder %s", path);
	if (path_within(real, turn->workspace->workdir)) {
		if (made)
			rmdir(path);
		return fail(err, "%s lies in the workdir, which everyone sees; export elsewhere",
			    path);
	}
	if (check_private(top, path, "", err) < 0)
		return -1;
	if (!is_for_many(turn->request))
		return take_fd(&top);
	own = path_make_dir(top, account, 0700);
	if (own < 0)
		return fail_errno(err, "cannot make %s/%s", path, account);
	return check_private(own, path, account, err) < 0 ? -1 : take_fd(&own);
}

static int export_changes(struct turn *turn, struct error *err)
{
	const struct request *request = turn->request;
	AUTO_CLOSE int to = open_export_dir(turn, err);
	int64_t count = to < 0 ? -1
			       : changes_export(turn->workspace, &turn->user, request->full, to,
						request->began, err);
	char lead[NAME_MAX + 64];

	if (count < 0)
		return -1;
	text_format(lead, sizeof(lead), "%s: exported %" PRId64 " file%s from ",
		    turn->workspace->account, count, count == 1 ? "" : "s");
	if (turn->json)
		json_object_object_add(turn->json, "exported_files", json_object_new_int64(count));
	else
		print_line(lead, turn->workspace->workdir);
	log_system(LOG_INFO, "uid %u exported the workspace of %s for %s", getuid(),
		   turn->workspace->account, turn->workspace->workdir);
	return 0;
}

static json_object *describe(const struct workspace *ws)
{
	json_object *json = json_object_new_object();

	json_object_object_add(json, "name", cli_json_text(ws->run[0] ? ws->run : ws->account));
	json_object_object_add(json, "user", cli_json_text(ws->account));
	json_object_object_add(json, "workdir", cli_json_text(ws->workdir));
	json_object_object_add(json, "path", cli_json_text(ws->path));
	return json;
}

static int act_on(struct workspace *ws, const struct account *account, void *context,
		  struct error *err)
{
	const struct request *request = context;
	struct turn turn = {
		.request = request,
		.workspace = ws,
		.user = account_rights(account),
	};

	if (request->report) {
		turn.json = describe(ws);
		json_object_array_add(request->report, turn.json);
	}
	if (request->action == OPTION_DIFF)
		return show_changes(&turn, err);
	return request->action == OPTION_EXPORT ? export_changes(&turn, err)
						: show_path(&turn, err);
}

static void parse(struct cli *cli, int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "path", no_argument, NULL, OPTION_PATH },
		{ "diff", no_argument, NULL, OPTION_DIFF },
		{ "export", required_argument, NULL, OPTION_EXPORT },
		{ "full", no_argument, NULL, OPTION_FULL },
		{ "workdir", required_argument, NULL, OPTION_WORKDIR },
		{ "group", required_argument, NULL, OPTION_GROUP },
		{ "all", no_argument, NULL, OPTION_ALL },
		{ 0 }
	};
	struct choice *choice = &request->choice;
	int option, actions = 0, targets = 0;

	while ((option = cli_option(cli, argc, argv, NULL, options)) != -1) {
		if (option <= OPTION_EXPORT) {
			request->action = option;
			request->export_dir = optarg;
			actions++;
		} else if (option == OPTION_FULL) {
			request->full = true;
		} else if (option == OPTION_WORKDIR) {
			choice->workdir = optarg;
		} else {
			choice->group = option == OPTION_GROUP ? optarg : NULL;
			targets++;
		}
	}
	if (actions > 1)
		cli_usage_error(cli, "choose one of --path, --diff and --export");
	if (request->full && request->action != OPTION_EXPORT)
		cli_usage_error(cli, "--full goes with --export");
	if (targets + argc - optind > 1)
		cli_usage_error(cli, "give one of NAME, --group and --all");
	if (!targets)
		choice->name = optind < argc ? argv[optind] : "";
}

static int workspace_main(struct cli *cli, int argc, char **argv)
{
	struct request request = { .action = OPTION_PATH };
	struct policy *policy;
	struct error err;
	int status;

	parse(cli, argc, argv, &request);
	policy = cli_load_policy(cli, POLICY_OPTIONAL);
	if (!policy)
		return EXIT_FAILURE;
	request.began = request.action == OPTION_EXPORT ? changes_now() : 0;
	request.report = cli->json ? json_object_new_array() : NULL;
	status = request.action == OPTION_PATH ? 0 : changes_prepare(&err);
	if (status == 0)
		status = choice_each(&request.choice, policy, act_on, &request, &err);
	policy_free(policy);
	if (request.report && is_for_many(&request))
		cli_print_json(json_object_get(request.report));
	else if (request.report && status == 0)
		cli_print_json(json_object_get(json_object_array_get_idx(request.report, 0)));
	json_object_put(request.report);
	return status < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct command command_workspace = {
	.name = "workspace",
	.summary = "Show where a workspace is, list its changes or export them",
	.arguments = "[NAME | --group G | --all] [--workdir D] "
		     "[--path | --diff | --export DIR [--full]]",
	.help = "  --path         print where it is stored (the default)\n"
		"  --diff         list what was added (A), modified (M) and deleted (D)\n"
		"  --export DIR   copy the changes to DIR; for several accounts, to DIR/ACCOUNT\n"
		"  --full         export the whole tree as the user sees it\n"
		"  --workdir D    the workspace for this folder, not for the policy's\n"
		"  --group G      every member of G that has a workspace\n"
		"  --all          every account that has one\n",
	.reports = true,
	.main = workspace_main,
};
