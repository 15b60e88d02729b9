/* sandlock workspace: where a workspace is, what it has changed, and copying files out and in. */
#include <inttypes.h>
#include <string.h>

#include "cli/common/cli.h"
#include "cli/workspace/changes.h"
#include "cli/workspace/commit.h"
#include "cli/workspace/exclusive.h"
#include "cli/workspace/export.h"
#include "cli/workspace/import.h"
#include "cli/workspace/workspace_choice.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/workspace/record.h"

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
	struct export export;
	json_object *report; /* with --json: an object for each workspace */
};

/* One workspace's turn. */
struct turn {
	const struct request *request;
	struct workspace *workspace;
	const struct spec *spec;
	struct clearance clearance;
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
	struct changes changes = { .clearance = &turn->clearance,
				   .visit = show_change,
				   .context = turn };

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

static int tell_count(const struct turn *turn, const char *done, const char *direction,
		      int64_t count)
{
	const struct workspace *ws = turn->workspace;
	char lead[NAME_MAX + 64], key[32];

	if (count < 0)
		return -1;
	text_format(lead, sizeof(lead), "%s: %s %" PRId64 " file%s %s ", ws->account, done, count,
		    count == 1 ? "" : "s", direction);
	text_format(key, sizeof(key), "%s_files", done);
	if (turn->json)
		json_object_object_add(turn->json, key, json_object_new_int64(count));
	else
		print_line(lead, ws->workdir);
	log_system(LOG_INFO, "uid %u %s the workspace of %s for %s", getuid(), done, ws->account,
		   ws->workdir);
	return 0;
}

static int export_changes(struct turn *turn, struct error *err)
{
	const struct request *request = turn->request;
	struct manifest *manifest = request->export.manifest;
	struct workspace *ws = turn->workspace;
	AUTO_CLOSE int to = export_open_folder(ws, request->folder,
					       is_for_many(request) ? ws->account : NULL, err);

	if (to < 0)
		return -1;
	if (manifest && (access(ws->path, F_OK) < 0 || record_has_mark(ws, MARK_UNUSED)))
		manifest_add_absent(manifest, ws->account);
	if (manifest)
		manifest_add_account(manifest, ws->account);
	return tell_count(turn, "exported", "from",
			  export_workspace(ws, &turn->clearance, &request->export, to, err));
}

static int change_from_outside(struct turn *turn, struct error *err)
{
	AUTO_EXCLUSIVE struct exclusive exclusive = EXCLUSIVE_INIT;
	const struct request *request = turn->request;
	struct workspace *ws = turn->workspace;

	if (exclusive_take(&exclusive, ws, turn->clearance.user.uid, request->runtime_dir, err) < 0)
		return -1;
	if (request->action == OPTION_COMMIT)
		return tell_count(turn, "committed", "to",
				  commit_workspace(ws, &turn->clearance, err));
	return tell_count(turn, "imported", "into",
			  import_workspace(ws, turn->spec, request->folder, err));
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

/*
 * While the policy gives the account this workdir, it says what is denied. At other times, such as
 * after an exam, what was denied at the last login stays so too.
 */
static int list_denied(struct denied_paths *denied, const struct workspace *ws,
		       const struct spec *spec, enum verdict verdict, struct error *err)
{
	const char *workdir = spec_value(spec, SET_WORKDIR)->text;
	char real[PATH_MAX];

	if (verdict != VERDICT_CONFINED)
		return denied_paths_add_stored(denied, ws, err);
	if (denied_paths_add(denied, ws, spec_value(spec, SET_FS_DENIED), err) < 0)
		return -1;
	return workdir && realpath(workdir, real) && strcmp(real, ws->workdir) == 0
		       ? 0
		       : denied_paths_add_stored(denied, ws, err);
}

static int act_on(struct workspace *ws, const struct spec *spec, enum verdict verdict,
		  void *context, struct error *err)
{
	const struct request *request = context;
	struct turn turn = { request, ws, spec, .clearance.user = account_rights(&spec->account) };
	AUTO_DENIED_PATHS struct denied_paths denied = { 0 };

	if (!ws->workdir[0])
		return fail(err, "the policy gives %s no workdir; name the folder with --workdir",
			    spec->account.name);
	if (verdict == VERDICT_ERROR && request->action == OPTION_COMMIT)
		return fail(err, "nothing of %s was committed; mend the policy first", ws->account);
	if (list_denied(&denied, ws, spec, verdict, err) < 0)
		return -1;
	turn.clearance.denied = denied;
	turn.clearance.unknown = verdict == VERDICT_ERROR;
	if (request->report) {
		turn.json = describe(ws);
		json_object_array_add(request->report, turn.json);
	}
	switch (request->action) {
	case OPTION_PATH:
		return show_path(&turn, err);
	case OPTION_DIFF:
		return show_changes(&turn, err);
	case OPTION_EXPORT:
		return export_changes(&turn, err);
	default:
		return change_from_outside(&turn, err);
	}
}

static int note_absent(struct workspace *ws, const struct spec *spec, enum verdict verdict,
		       void *request, struct error *err)
{
	(void)ws;
	(void)verdict;
	(void)err;
	manifest_add_absent(((struct request *)request)->export.manifest, spec->account.name);
	return 0;
}

/* A manifest is written also when some account has failed: it lists what was collected. */
static int act_on_all(struct request *request, const struct policy *policy, struct error *err)
{
	struct manifest manifest;
	struct error later;
	int status;

	if (request->action != OPTION_PATH && changes_prepare(err) < 0)
		return -1;
	if (request->manifest && manifest_open(&manifest, request->manifest, err) < 0)
		return -1;
	request->runtime_dir = policy_runtime_dir(policy);
	request->export.manifest = request->manifest ? &manifest : NULL;
	request->choice.on_absent = request->manifest		       ? note_absent
				    : request->action == OPTION_IMPORT ? act_on
								       : NULL;
	request->choice.hands_out =
		request->action != OPTION_PATH && request->action != OPTION_IMPORT;
	status = choice_each(&request->choice, policy, act_on, request, err);
	if (take_ptr(request->export.manifest) &&
	    manifest_close(&manifest, status < 0 ? &later : err) < 0)
		return -1;
	return status;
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
			request->export.whole = true;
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
	if (request->action != OPTION_EXPORT && (request->export.whole || request->manifest))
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
	request.report = cli->json ? json_object_new_array() : NULL;
	status = act_on_all(&request, policy, &err);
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
