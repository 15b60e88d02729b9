/* sandlock workspace: where a workspace is, what it has changed, and copying files out and in. */

#include "cli/common/cli.h"
#include "cli/workspace/actions.h"
#include "cli/workspace/changes.h"
#include "cli/workspace/choice.h"
#include "lib/base/clock.h"
#include "lib/wire/address.h"

#define LOCK_TIMEOUT (10 * SECOND)
/* A supervisor outlives its last login by a moment. */
#define EXIT_TIMEOUT (500 * MSEC)

enum option_id {
	OPTION_PATH = CLI_OWN_OPTION,
	OPTION_DIFF,
	OPTION_IMPORT,
	OPTION_COMMIT,
	OPTION_EXPORT,
	OPTION_FULL,
	OPTION_MANIFEST,
	OPTION_WORKDIR,
	OPTION_GROUP,
	OPTION_ALL,
};

struct request {
	struct choice choice;
	enum option_id action;
	const char *folder; /* to export to, or import from */
	const char *manifest, *runtime_dir;
	bool whole;
};

static int show_path(struct chosen *chosen, struct error *err)
{
	const struct workspace *ws = chosen->workspace;
	bool exists = access(ws->path, F_OK) == 0;
	int64_t used = 0;

	if (!chosen->json) {
		cli_print_line("", ws->path);
		return 0;
	}
	if (exists && (used = workspace_used(ws, err)) < 0)
		return -1;
	cli_add_bool(chosen->json, "exists", exists);
	json_object_object_add(chosen->json, "used_bytes", json_object_new_int64(used));
	cli_add_number(chosen->json, "max_disk", ws->max_disk ? ws->max_disk : SETTING_OFF);
	return 0;
}

static int show_change(const struct change *change, void *context)
{
	const struct chosen *chosen = context;
	bool many = !chosen->choice->name;
	char lead[NAME_MAX + 8], path[PATH_MAX + 1];
	json_object *entry;

	text_format(path, sizeof(path), "%s%s", change->path,
		    S_ISDIR(change->status.st_mode) ? "/" : "");
	if (!chosen->json) {
		text_format(lead, sizeof(lead), "%c %s%s", change->kind,
			    many ? chosen->workspace->account : "", many ? "/" : "");
		cli_print_line(lead, path);
		return 0;
	}
	entry = json_object_new_object();
	cli_add_text(entry, "change",
		     change->kind == CHANGE_ADDED     ? "added"
		     : change->kind == CHANGE_DELETED ? "deleted"
						      : "modified");
	cli_add_text(entry, "path", path);
	return json_object_array_add(json_object_object_get(chosen->json, "changes"), entry);
}

static int show_changes(struct chosen *chosen, struct error *err)
{
	struct changes changes = { .read_access = &chosen->read_access,
				   .visit = show_change,
				   .context = chosen };

	if (chosen->json)
		cli_add_array(chosen->json, "changes");
	if (changes_walk(chosen->workspace, &changes, err) < 0)
		return -1;
	return changes.problems
		       ? fail(err, "the list for %s is incomplete", chosen->workspace->account)
		       : 0;
}

static bool is_running(const struct address *address)
{
	int64_t deadline = clock_now() + EXIT_TIMEOUT;

	while (access(address->socket.sun_path, F_OK) == 0)
		if (!clock_retry(5 * MSEC, deadline))
			return true;
	return false;
}

/* Fails if a sandbox is using the workspace. `lock` keeps logins and named runs from starting. */
static int take_workspace(const struct workspace *ws, uid_t uid, const char *runtime_dir,
			  struct address_lock *lock, int *hold, struct error *err)
{
	const char *run = ws->run[0] ? ws->run : NULL;
	bool ours = geteuid() == (run ? uid : 0), taken = false;
	struct address address;

	if (address_make(&address, runtime_dir, uid, run, err) < 0 ||
	    (ours && address_lock(lock, &address, clock_now() + LOCK_TIMEOUT, err) < 0))
		return -1;
	/* An ordinary user's workspace with no name is that of their unnamed runs alone. */
	if ((ours || run) && is_running(&address))
		return fail(err, "the sandbox of %s is running; end it with `sandlock stop` first",
			    run ? run : ws->account);
	if (access(ws->path, F_OK) < 0)
		return 0;
	*hold = workspace_hold(ws, &taken, err);
	if (taken)
		return fail(err,
			    "an unnamed run is using the workspace of %s; find that in `sandlock "
			    "list` and stop it",
			    ws->account);
	return *hold < 0 ? -1 : 0;
}

static int change_from_outside(struct chosen *chosen, const struct request *request,
			       struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	AUTO_CLOSE int hold = -1;
	struct workspace *ws = chosen->workspace;

	if (chosen->read_access.unknown && request->action == OPTION_COMMIT)
		return fail(err, "nothing of %s was committed; mend the policy first", ws->account);
	if (take_workspace(ws, chosen->read_access.user.uid, request->runtime_dir, &lock, &hold,
			   err) < 0)
		return -1;
	if (request->action == OPTION_COMMIT)
		return choice_tell_count(chosen, "committed", "to",
					 commit_workspace(ws, &chosen->read_access, err));
	return choice_tell_count(chosen, "imported", "into",
				 import_workspace(ws, chosen->spec, request->folder, err));
}

static int act_on(struct chosen *chosen, void *context, struct error *err)
{
	const struct request *request = context;

	if (request->action == OPTION_PATH)
		return show_path(chosen, err);
	if (request->action == OPTION_DIFF)
		return show_changes(chosen, err);
	return change_from_outside(chosen, request, err);
}

static int act_on_all(struct request *request, const struct policy *policy, struct error *err)
{
	if (request->action == OPTION_EXPORT)
		return export_each(request->choice, policy, request->folder, request->manifest,
				   request->whole, err);
	if (request->action != OPTION_PATH && changes_prepare(err) < 0)
		return -1;
	request->runtime_dir = policy_runtime_dir(policy);
	request->choice.with_absent = request->action == OPTION_IMPORT;
	request->choice.hands_out =
		request->action == OPTION_DIFF || request->action == OPTION_COMMIT;
	return choice_each(&request->choice, policy, act_on, request, err);
}

static void parse(struct cli *cli, int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "path", no_argument, NULL, OPTION_PATH },
		{ "diff", no_argument, NULL, OPTION_DIFF },
		{ "export", required_argument, NULL, OPTION_EXPORT },
		{ "import", required_argument, NULL, OPTION_IMPORT },
		{ "commit", no_argument, NULL, OPTION_COMMIT },
		{ "manifest", required_argument, NULL, OPTION_MANIFEST },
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
			request->folder = optarg;
			actions++;
		} else if (option == OPTION_FULL) {
			request->whole = true;
		} else if (option == OPTION_MANIFEST) {
			request->manifest = optarg;
		} else if (option == OPTION_WORKDIR) {
			choice->workdir = optarg;
		} else {
			choice->group = option == OPTION_GROUP ? optarg : NULL;
			targets++;
		}
	}
	if (actions > 1)
		cli_usage_error(cli,
				"choose one of --path, --diff, --export, --import and --commit");
	if (request->action != OPTION_EXPORT && (request->whole || request->manifest))
		cli_usage_error(cli, "%s goes with --export",
				request->manifest ? "--manifest" : "--full");
	if (request->action == OPTION_COMMIT && targets)
		cli_usage_error(cli, "--commit takes one workspace");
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
	request.choice.report = cli->json ? json_object_new_array() : NULL;
	status = act_on_all(&request, policy, &err);
	policy_free(policy);
	if (request.choice.report && !request.choice.name)
		cli_print_json(json_object_get(request.choice.report));
	else if (request.choice.report && status == 0)
		cli_print_json(
			json_object_get(json_object_array_get_idx(request.choice.report, 0)));
	json_object_put(request.choice.report);
	return status < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct command command_workspace = {
	.name = "workspace",
	.summary = "Show where a workspace is, list its changes, or copy files out or in",
	.arguments = "[NAME | --group G | --all] [--workdir D] "
		     "[--path | --diff | --export DIR [--full] [--manifest FILE] | --import DIR | "
		     "--commit]",
	.help = "  --path         print where it is stored (the default)\n"
		"  --diff         list what was added (A), modified (M) and deleted (D)\n"
		"  --export DIR   copy the changes to DIR; for several accounts, to DIR/ACCOUNT\n"
		"  --full         export the whole tree as the user sees it\n"
		"  --manifest F   list in F what was exported, with hashes, and who never came\n"
		"  --import DIR   put the files of DIR in, also before its first use\n"
		"  --commit       apply its changes to the folder, and delete it\n"
		"  --workdir D    the workspace for this folder, not for the policy's\n"
		"  --group G      every member of G that has a workspace\n"
		"  --all          every account that has one\n",
	.reports = true,
	.main = workspace_main,
};
