/* sandlock explain: what a login of one account would get, and where each setting comes from. */
#include <limits.h>

#include "cli/common/cli.h"
#include "cli/common/pam_stack.h"
#include "cli/common/show.h"
#include "lib/base/log.h"
#include "lib/policy/rules.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

#define VALUE_WIDTH 28

struct explanation {
	const struct policy *policy;
	const struct spec *spec;
	bool confined;
	char reason[PATH_MAX]; /* why not */
};

static bool any_final_rule(const struct explanation *e)
{
	for (size_t i = 0; i < e->policy->rule_count; i++)
		if (e->policy->rules[i].final &&
		    rule_rank(e->policy, &e->policy->rules[i], &e->spec->account) != RANK_NONE)
			return true;
	return false;
}

/* The rules that match, in the order that they apply. */
static json_object *matching_rules(const struct explanation *e)
{
	static const char *const ranks[] = { "", "*", "group", "user" };
	json_object *list = json_object_new_array();
	bool final = any_final_rule(e);

	for (enum rank rank = RANK_EVERYONE; e->spec->account.uid != 0 && rank <= RANK_USER;
	     rank++) {
		for (size_t i = 0; i < e->policy->rule_count; i++) {
			const struct rule *rule = &e->policy->rules[i];
			json_object *entry;

			if (rule_rank(e->policy, rule, &e->spec->account) != rank)
				continue;
			entry = json_object_new_object();
			json_object_object_add(entry, "source", cli_json_text(rule->source));
			json_object_object_add(entry, "matched", cli_json_text(ranks[rank]));
			json_object_object_add(entry, "applied",
					       json_object_new_boolean(rule->final == final));
			json_object_array_add(list, entry);
		}
	}
	return list;
}

static json_object *json_item(const struct setting_value *value, size_t i)
{
	const struct on_exec_rule *rule;
	json_object *entry;

	if (value->numbers)
		return json_object_new_int64(value->numbers[i]);
	if (value->strings)
		return cli_json_text(value->strings[i]);
	rule = &value->rules[i];
	entry = json_object_new_object();
	json_object_object_add(entry, "program", cli_json_text(rule->program));
	json_object_object_add(entry, "max_memory", cli_json_limit(rule->max_memory));
	json_object_object_add(entry, "max_processes", cli_json_limit(rule->max_processes));
	json_object_object_add(entry, "max_cpu", cli_json_limit(rule->max_cpu));
	return entry;
}

static json_object *json_value(enum setting_id id, const struct setting_value *value)
{
	json_object *list;

	if (setting_is_limit(id))
		return cli_json_limit(value->number);
	if (setting_info(id)->type == TYPE_BOOLEAN)
		return json_object_new_boolean(value->number != 0);
	if (setting_info(id)->type == TYPE_CHOICE)
		return cli_json_text(value_number_text(id, value->number).text);
	if (!value->given)
		return NULL;
	if (value->text)
		return cli_json_text(value->text);
	if (id == SET_GPU_DEVICES && !value->count)
		return cli_json_text(value->number == GPUS_ALL ? "all" : "none");
	list = json_object_new_array();
	for (size_t i = 0; i < value->count; i++)
		json_object_array_add(list, json_item(value, i));
	return list;
}

static json_object *json_settings(const struct spec *spec)
{
	json_object *settings = json_object_new_object();

	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		AUTO_FREE char *sources = show_sources(spec_value(spec, id));
		json_object *entry = json_object_new_object();

		json_object_object_add(entry, "value", json_value(id, spec_value(spec, id)));
		json_object_object_add(entry, "source", sources ? cli_json_text(sources) : NULL);
		json_object_object_add(settings, setting_name(id), entry);
	}
	return settings;
}

static void print_json(const struct explanation *e)
{
	json_object *all = json_object_new_object();

	json_object_object_add(all, "user", cli_json_text(e->spec->account.name));
	json_object_object_add(all, "confined", json_object_new_boolean(e->confined));
	if (!e->confined)
		json_object_object_add(all, "reason", cli_json_text(e->reason));
	json_object_object_add(all, "rules", matching_rules(e));
	json_object_object_add(all, "settings",
			       e->confined ? json_settings(e->spec) : json_object_new_object());
	cli_print_json(all);
}

static const char *member(json_object *object, const char *name)
{
	return json_object_get_string(json_object_object_get(object, name));
}

static void print_rules(const struct explanation *e)
{
	json_object *rules = matching_rules(e);

	for (size_t i = 0; rules && i < json_object_array_length(rules); i++) {
		json_object *rule = json_object_array_get_idx(rules, i);
		bool applied = json_object_get_boolean(json_object_object_get(rule, "applied"));

		printf("%s  %s  by %s%s\n", i ? "" : "\nRules that match, in order:\n",
		       member(rule, "source"), member(rule, "matched"),
		       applied ? "" : "; set aside by a final rule");
	}
	json_object_put(rules);
}

static int print_settings(const struct spec *spec, bool written)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		const struct setting_value *value = spec_value(spec, id);
		AUTO_FREE char *text = show_value(&spec->settings, id);
		AUTO_FREE char *sources = show_sources(value);

		if (!text || !sources)
			return -1;
		if (written == (value->source != NULL))
			printf("  %-21s %-*s %s\n", setting_name(id), VALUE_WIDTH, text, sources);
	}
	return 0;
}

static int print_text(const struct explanation *e)
{
	char name[256], reason[sizeof(e->reason)];

	text_escape(name, sizeof(name), e->spec->account.name);
	if (!e->confined)
		printf("%s is not confined: %s.\n", name,
		       text_escape(reason, sizeof(reason), e->reason));
	else if (spec_value(e->spec, SET_DENY_LOGIN)->text)
		printf("%s is confined, and deny_login refuses every login.\n", name);
	else if (!spec_number(e->spec, SET_ENFORCE))
		printf("%s is only watched, as enforce is false.\n", name);
	else
		printf("%s is confined.\n", name);
	print_rules(e);
	if (!e->confined)
		return 0;
	printf("\nSettings:\n");
	return print_settings(e->spec, true) < 0 ? -1 : print_settings(e->spec, false);
}

static void find_reason(struct explanation *e, enum verdict verdict,
			const struct stack_line *spares)
{
	const struct account *account = &e->spec->account;
	size_t size = sizeof(e->reason);

	if (account->uid == 0)
		text_format(e->reason, size, "root is always exempt");
	else if (spares)
		text_format(e->reason, size, "it is exempt by the module's arguments at %s",
			    spares->place);
	else if (verdict == VERDICT_EXEMPT)
		text_format(e->reason, size, "exempt = true at %s",
			    spec_value(e->spec, SET_EXEMPT)->source);
	else if (account->uid < e->policy->uid_min)
		text_format(e->reason, size, "no rule matches it (\"*\" starts at uid %u)",
			    e->policy->uid_min);
	else
		text_format(e->reason, size, "no rule matches it");
}

static int explain(const struct cli *cli, const struct policy *policy, struct spec *spec,
		   struct error *err)
{
	struct explanation e = { .policy = policy, .spec = spec };
	AUTO_STACKS struct stacks stacks = { 0 };
	const struct stack_line *spares;
	enum verdict verdict;

	if (stacks_read(&stacks, err) < 0)
		return -1;
	spares = stacks_spare(&stacks, cli->conf, &spec->account);
	verdict = spares ? VERDICT_EXEMPT : policy_resolve(policy, spec, err);
	if (verdict == VERDICT_ERROR)
		return fail(err, "logins of %s are refused: %s", spec->account.name, err->text);
	e.confined = verdict == VERDICT_CONFINED;
	if (!e.confined)
		find_reason(&e, verdict, spares);
	if (cli->json)
		print_json(&e);
	else if (print_text(&e) < 0)
		return fail(err, "out of memory");
	return 0;
}

/* A draft named with --conf may be anyone's, but then a login would not read it. */
static struct policy *load(const struct cli *cli)
{
	struct problems problems = { 0 };
	struct policy *policy;

	if (!cli->conf_given)
		return cli_load_policy(cli, POLICY_TRUSTED);
	policy = policy_load(cli->conf, POLICY_TRUSTED, &problems);
	if (!policy && (policy = cli_load_policy(cli, 0)) && problems.count)
		log_stderr("warning: a login would refuse this policy: %s", problems.lines[0]);
	problems_free(&problems);
	return policy;
}

static int explain_main(struct cli *cli, int argc, char **argv)
{
	AUTO_SPEC struct spec spec;
	struct policy *policy;
	struct error err;
	int result;

	spec_init(&spec, SPEC_LOGIN);
	while (cli_option(cli, argc, argv, NULL, NULL) != -1)
		;
	if (argc - optind != 1)
		cli_usage_error(cli, "name one account");
	policy = load(cli);
	if (!policy)
		return EXIT_FAILURE;
	result = account_by_name(&spec.account, argv[optind], &err);
	if (result == 0)
		result = explain(cli, policy, &spec, &err);
	policy_free(policy);
	return result < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct command command_explain = {
	.name = "explain",
	.summary = "Show an account's settings, each with its file and line",
	.arguments = "USER",
	.reports = true,
	.main = explain_main,
};
