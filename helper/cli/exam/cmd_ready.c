/* sandlock ready: says beforehand whether an exam can be held. */
#include "cli/exam/exam.h"
#include "cli/inventory/caller.h"
#include "cli/inventory/selection.h"
#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/spec/units.h"

static int judge(const struct cli *cli, struct selection *selection, struct exam exam,
		 struct error *err)
{
	AUTO_INVENTORY struct inventory inventory = { 0 };
	AUTO_PROCESS_LIST struct process_list processes = { 0 };

	if (inventory_open(&inventory, cli, INVENTORY_POLICY, err) < 0 ||
	    process_list_read(&processes, err) < 0 ||
	    selection_find(selection, &inventory, err) < 0)
		return -1;
	inventory_drop_runs(&inventory);
	ask_status(&inventory, false, QUERY_TIMEOUT);
	inventory_mark_stale(&inventory);
	exam.incomplete = selection->incomplete.text;
	if (inventory.count == 0 && !exam.incomplete[0])
		return selection->group ? fail(err, "the group has no members")
					: selection_fail_absent(selection, err);
	exam.processes = &processes;
	exam.candidates = &inventory;
	return exam_judge(cli, &exam);
}

static int ready_main(struct cli *cli, int argc, char **argv)
{
	AUTO_STRING_SET struct string_set given = { 0 }, solutions = { 0 };
	struct selection selection = { .with_absent = true };
	struct exam exam = { .solutions = &solutions };
	const char *at = NULL;
	struct error err;
	int status;

	cli_parse(cli, argc, argv,
		  CLI_FLAGS({ "at", .value = &at }, { "solutions", .values = &given },
			    { "group", .value = &selection.group, .count = &selection.choices }));
	if (at && units_time(at, &exam.at, &err) < 0)
		cli_usage_error(cli, "%s", err.text);
	if (geteuid() != 0)
		return deputy_run(cli, argc, argv, &status)
			       ? status
			       : cli_fail(deputy_explain_absence("ready", &err));
	if (caller_is_delegated() && (cli->conf_given || given.count))
		cli_usage_error(cli, "a manager cannot choose the policy, nor give --solutions");
	for (size_t i = 0; i < given.count; i++) {
		const char *named = given.items[i];
		char path[PATH_MAX];

		/* A file server may have closed it to root. */
		if (!realpath(named, path)) {
			if (!path_is_refusal(errno) || named[0] != '/')
				cli_usage_error(cli, "%s: %s", named, strerror(errno));
			path_resolve(named, path);
		}
		if (string_set_add(&solutions, path, &err) < 0)
			return cli_fail(&err);
	}
	selection_take_names(&selection, cli, argc, argv);
	if (!selection.name && !selection.group)
		cli_usage_error(cli, "name the candidates");
	status = judge(cli, &selection, exam, &err);
	return status < 0 ? cli_fail(&err) : status;
}

const struct command command_ready = {
	.name = "ready",
	.summary = "Say whether an exam can be held: logins, processes, files and disk",
	.arguments = "(NAME... | --group G) [--at TIME] [--solutions PATH]...",
	.help = "  --group G      the members of G are the candidates\n"
		"  --at TIME      for this time, not for the start of their next final rule\n"
		"  --solutions PATH\n"
		"                 a file or folder that no candidate may read, then or now\n",
	.reports = true,
	.main = ready_main,
};
