/* sandlock explain: which accounts, under which policy, at what time. */
#include "cli/common/members.h"
#include "cli/common/stored_policy.h"
#include "cli/explain/explain.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/parser/hosts.h"
#include "lib/spec/units.h"

struct question {
	const struct cli *cli;
	const char *candidate, *replaced, *path, *connect;
	const char *host; /* NULL for this one */
	int64_t at;
	struct string_set names;
	bool several;	 /* the JSON is an array */
	bool incomplete; /* a group may have more members */
	const struct policy *policy;
	struct stacks stacks;
};

static int add_members(struct question *question, const char *group, struct error *err)
{
	int found = members_add(&question->names, group, err);

	if (found == MEMBERS_HIDDEN)
		question->incomplete = cli_fail(err);
	return MIN(found, 0);
}

static int add_oneself(struct question *question, struct error *err)
{
	AUTO_ACCOUNT struct account account = { 0 };

	if (getuid() == 0)
		cli_usage_error(question->cli,
				"root is never confined; name an account or a group");
	if (account_by_uid(&account, getuid(), err) < 0)
		return -1;
	return string_set_add(&question->names, account.name, err);
}

static int read_options(struct cli *cli, int argc, char **argv, struct question *question,
			struct error *err)
{
	AUTO_STRING_SET struct string_set groups = { 0 };
	const char *at = NULL;

	cli_parse(cli, argc, argv,
		  CLI_FLAGS({ "group", .values = &groups, .given = &question->several },
			    { "candidate", .value = &question->candidate },
			    { "as", .value = &question->replaced }, { "at", .value = &at },
			    { "path", .value = &question->path },
			    { "connect", .value = &question->connect },
			    { "host", .value = &question->host }));
	for (size_t i = 0; i < groups.count; i++)
		if (add_members(question, groups.items[i], err) < 0)
			return -1;
	if (at && units_one_time(at, &question->at, err) < 0)
		cli_usage_error(cli, "--at: %s", err->text);
	if (question->path && question->connect)
		cli_usage_error(cli, "ask about --path or --connect, one at a time");
	if (hosts_choose(&question->host, err) < 0)
		cli_usage_error(cli, "--host: %s", err->text);
	if (question->host && (question->path || question->connect))
		cli_usage_error(
			cli, "--path and --connect look at a host's files and network; ask on %s",
			question->host);
	if (question->replaced && !question->candidate)
		cli_usage_error(cli, "--as needs --candidate");
	if (optind == argc && !question->several)
		return add_oneself(question, err);
	question->several |= argc - optind > 1;
	for (int i = optind; i < argc; i++)
		if (string_set_add(&question->names, argv[i], err) < 0)
			return -1;
	return 0;
}

static void name_assumptions(const struct policy *policy)
{
	log_stderr(HOSTS_NOTICE, policy->host.full);
	for (size_t i = 0; i < policy->rule_count; i++)
		for (size_t j = 0; j < policy->rules[i].group_count; j++)
			if (!group_resolves(policy->rules[i].groups[j]))
				log_stderr(HOSTS_NO_GROUP, policy->rules[i].source,
					   policy->rules[i].groups[j]->name);
}

/* One that this host's logins do not follow: a candidate, or another host's. */
static struct policy *load_candidate(const struct question *question)
{
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct policy *policy =
		policy_load_candidate(question->cli->conf, question->replaced, question->candidate,
				      question->host, 0, &problems);

	if (policy && question->host)
		name_assumptions(policy);
	for (size_t i = 0; i < problems.count; i++)
		log_stderr("%s", problems.lines[i]);
	return policy;
}

/* A draft named with --conf may be anyone's, but then a login would not read it. */
static struct policy *load(const struct cli *cli)
{
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct policy *policy;
	int64_t stored_at;

	if (!cli->conf_given) {
		policy = cli_load_policy(cli, POLICY_TRUSTED);
		if (!policy && (policy = stored_policy_in_use(cli->conf, &stored_at)))
			log_stderr("warning: " LAST_GOOD_NOTICE, units_time_text(stored_at).text);
		return policy;
	}
	policy = policy_load(cli->conf, POLICY_TRUSTED, &problems);
	if (!policy && (policy = cli_load_policy(cli, 0)) && problems.count)
		log_stderr("warning: a login would refuse this policy: %s", problems.lines[0]);
	return policy;
}

/* Prints text unless there is an object to fill. */
static int answer(const struct question *question, struct explanation *e, json_object *into,
		  struct error *err)
{
	if (explanation_find(e,
			     stacks_spare(&question->stacks, question->cli->conf, &e->spec.account),
			     err) < 0)
		return -1;
	if (into)
		explanation_json(e, into);
	if (question->connect)
		return explain_connect(e, question->connect, into, err);
	if (question->path)
		return explain_path(e, question->path, into, err);
	return into ? 0 : explanation_print(e, err);
}

/* Adds the account's object to the list, if there is one; with "error", if it fails. */
static bool explain(const struct question *question, const char *name, json_object *list)
{
	struct explanation e = { .policy = question->policy, .at = question->at };
	json_object *into = list ? json_object_new_object() : NULL;
	struct error err;
	bool answered;

	spec_init(&e.spec, SPEC_LOGIN);
	answered = account_by_name(&e.spec.account, name, &err) == 0;
	if (into)
		cli_add_text(into, "user", answered ? e.spec.account.name : name);
	answered = answered && answer(question, &e, into, &err) == 0;
	if (!answered)
		(void)cli_fail(&err);
	if (into && !answered)
		cli_add_text(into, "error", err.text);
	if (into)
		json_object_array_add(list, into);
	spec_free(&e.spec);
	return answered;
}

static int explain_all(const struct question *question)
{
	json_object *list = question->cli->json ? json_object_new_array() : NULL;
	bool answered = true;

	if (question->names.count == 0 && !question->incomplete)
		log_stderr("the group has no members that this host lists");
	for (size_t i = 0; i < question->names.count; i++) {
		if (i > 0 && !list)
			putchar('\n');
		answered &= explain(question, question->names.items[i], list);
	}
	if (list && (question->several || answered))
		cli_print_json(json_object_get(
			question->several ? list : json_object_array_get_idx(list, 0)));
	json_object_put(list);
	return answered && !question->incomplete ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int explain_main(struct cli *cli, int argc, char **argv)
{
	struct question question = { .cli = cli, .at = clock_unix() };
	struct policy *policy = NULL;
	int status = EXIT_FAILURE;
	struct error err;

	if (read_options(cli, argc, argv, &question, &err) < 0 ||
	    (!question.host && stacks_read(&question.stacks, &err) < 0))
		status = cli_fail(&err);
	else if ((question.policy = policy = question.candidate || question.host
						     ? load_candidate(&question)
						     : load(cli)))
		status = explain_all(&question);
	policy_free(policy);
	stacks_free(&question.stacks);
	string_set_free(&question.names);
	return status;
}

const struct command command_explain = {
	.name = "explain",
	.summary = "Show an account's settings, each with its file and line",
	.arguments = "[OPTION...] [USER...]",
	.help = "  --group GROUP  every member of the group\n"
		"  --path PATH    may it read, write and run PATH, and by which line\n"
		"  --connect HOST:PORT\n"
		"                 may it connect there, and by which line\n"
		"  --at TIME      at that time, such as '2027-01-15 09:00'\n"
		"  --host NAME    under the rules for that host\n"
		"  --candidate FILE\n"
		"                 as if FILE were the policy's main file\n"
		"  --as FILE      the candidate stands for this drop-in instead\n",
	.reports = true,
	.main = explain_main,
};
