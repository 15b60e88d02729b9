/* What a login of one account would get, and why. */
#include "cli/explain/explain.h"
#include "cli/render/describe.h"
#include "launch/builder/containers.h"
#include "lib/base/array.h"
#include "lib/parser/hosts.h"
#include "lib/spec/allow.h"
#include "lib/spec/spec.h"
#include "lib/spec/units.h"

static bool names_everyone(const struct policy *policy)
{
	for (size_t i = 0; i < policy->rule_count; i++)
		if (policy->rules[i].everyone)
			return true;
	return false;
}

static void find_reason(struct explanation *e, enum verdict verdict,
			const struct stack_line *spares)
{
	const struct account *account = &e->spec.account;
	size_t size = sizeof(e->reason);

	if (account->uid == 0)
		text_format(e->reason, size, "root is always exempt");
	else if (spares)
		text_format(e->reason, size, "it is exempt by the module's arguments at %s",
			    spares->place);
	else if (verdict == VERDICT_EXEMPT)
		text_format(e->reason, size, "exempt = true at %s",
			    spec_value(&e->spec, SET_EXEMPT)->source);
	else if (account->uid < e->policy->uid_min && names_everyone(e->policy))
		text_format(e->reason, size, "no rule matches it (\"*\" starts at uid %u)",
			    e->policy->uid_min);
	else
		text_format(e->reason, size, "no rule matches it");
}

int explanation_find(struct explanation *e, const struct stack_line *spares, struct error *err)
{
	enum verdict verdict =
		spares ? VERDICT_EXEMPT : policy_resolve_at(e->policy, &e->spec, e->at, err);

	if (verdict == VERDICT_ERROR)
		return fail(err, "logins of %s are refused: %s", e->spec.account.name, err->text);
	e->confined = verdict == VERDICT_CONFINED;
	if (!e->confined)
		find_reason(e, verdict, spares);
	return 0;
}

static json_object *json_time(int64_t unix_time)
{
	return unix_time ? json_object_new_int64(unix_time) : NULL;
}

static json_object *json_rule(const struct explanation *e, const struct rule *rule, enum rank rank,
			      bool here)
{
	static const char *const ranks[] = { "", "*", "group", "user" };
	bool in_time = schedule_covers(&rule->schedule, e->at), final = e->spec.timing.final_rule;
	bool by_uid = rank == RANK_EVERYONE &&
		      !(rule->everyone && e->spec.account.uid >= e->policy->uid_min);
	json_object *entry = json_object_new_object();

	cli_add_text(entry, "source", rule->source);
	cli_add_text(entry, "matched", by_uid ? "uid" : ranks[rank]);
	cli_add_bool(entry, "applied", here && in_time && rule->final == final);
	if (!here)
		cli_add_text(entry, "skipped", hosts_skipped(&e->policy->host, rule).text);
	else if (rule_is_timed(rule)) {
		cli_add_bool(entry, "in_time", in_time);
		json_object_object_add(entry, "next_change",
				       json_time(schedule_next(&rule->schedule, e->at)));
	}
	return entry;
}

static void add_rules(const struct explanation *e, const struct policy *of, json_object *list)
{
	for (enum rank rank = RANK_EVERYONE; e->spec.account.uid != 0 && rank <= RANK_USER; rank++)
		for (size_t i = 0; of && i < of->rule_count; i++)
			if (rule_rank(e->policy, &of->rules[i], &e->spec.account) == rank)
				json_object_array_add(
					list, json_rule(e, &of->rules[i], rank, of == e->policy));
}

/* The rules that name the account, in the order that they apply; then those for other hosts. */
static json_object *json_rules(const struct explanation *e)
{
	json_object *list = json_object_new_array();

	add_rules(e, e->policy, list);
	add_rules(e, e->policy->elsewhere, list);
	return list;
}

static json_object *json_pool(const struct pool *pool)
{
	json_object *caps = json_object_new_object();

	cli_add_text(caps, "name", pool->name);
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (pool_takes(id))
			cli_add_number(caps, setting_name(id), pool->of[id]);
	return caps;
}

static bool refuses_jobs(const struct explanation *e, struct error *reason)
{
	return e->confined && spec_number(&e->spec, SET_ENFORCE) &&
	       admission_check_job(&e->spec, reason) < 0;
}

/* Why the containers that the policy allows stay closed on this host, or NULL. */
static const char *containers_lack(const struct explanation *e)
{
	return e->confined && !e->policy->host.foreign && spec_number(&e->spec, SET_ENFORCE) &&
			       spec_allows(&e->spec, ALLOW_CONTAINERS)
		       ? containers_obstacle(&e->spec)
		       : NULL;
}

void explanation_json(const struct explanation *e, json_object *into)
{
	struct error reason;

	cli_add_bool(into, "confined", e->confined);
	cli_add_bool(into, "jobs_refused", refuses_jobs(e, &reason));
	if (containers_lack(e))
		cli_add_text(into, "containers_closed", containers_lack(e));
	if (!e->confined)
		cli_add_text(into, "reason", e->reason);
	json_object_object_add(into, "rules", json_rules(e));
	json_object_object_add(into, "settings",
			       e->confined ? explain_settings_json(&e->spec)
					   : json_object_new_object());
	json_object_object_add(into, "pool", e->spec.pool.name ? json_pool(&e->spec.pool) : NULL);
	json_object_object_add(into, "next_change", json_time(e->spec.timing.next_change));
	if (e->spec.state_dir && !e->policy->host.foreign)
		overrides_explain(&e->spec, into);
}

static void print_rules(const struct explanation *e)
{
	json_object *rules = json_rules(e);

	for (size_t i = 0; rules && i < json_object_array_length(rules); i++) {
		json_object *rule = json_object_array_get_idx(rules, i);
		json_object *in_time = json_object_object_get(rule, "in_time");
		json_object *skipped = json_object_object_get(rule, "skipped");
		int64_t next = json_object_get_int64(json_object_object_get(rule, "next_change"));
		bool dormant = in_time && !json_object_get_boolean(in_time);

		printf("%s  %s  by %s", i ? "" : "\nRules that match, in order:\n",
		       json_object_get_string(json_object_object_get(rule, "source")),
		       json_object_get_string(json_object_object_get(rule, "matched")));
		if (next)
			printf("; %s %s", dormant ? "not until" : "until",
			       units_time_text(next).text);
		else if (dormant)
			printf("; over");
		if (skipped)
			printf("; %s", json_object_get_string(skipped));
		else if (!dormant &&
			 !json_object_get_boolean(json_object_object_get(rule, "applied")))
			printf("; set aside by a final rule");
		putchar('\n');
	}
	json_object_put(rules);
}

static void print_pool(const struct pool *pool)
{
	printf("\nShared with the rest of the pool %s:\n", pool->name);
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (pool->of[id] != SETTING_OFF)
			printf("  %-21s %s\n", setting_name(id),
			       value_number_text(id, pool->of[id]).text);
}

int explanation_print(const struct explanation *e, struct error *err)
{
	const struct spec *spec = &e->spec;
	char name[256], reason[sizeof(e->reason)];
	struct error jobs;

	text_escape(name, sizeof(name), spec->account.name);
	if (!e->confined)
		printf("%s is not confined: %s.\n", name,
		       text_escape(reason, sizeof(reason), e->reason));
	else if (spec_value(spec, SET_DENY_LOGIN)->text)
		printf("%s is confined, and deny_login refuses every login.\n", name);
	else if (!spec_number(spec, SET_ENFORCE))
		printf("%s is only watched, as enforce is false.\n", name);
	else if (spec_limited(spec, SET_NOT_AFTER) &&
		 (e->policy->host.foreign ? spec_number(spec, SET_NOT_AFTER)
					  : overrides_not_after(e->policy, spec)) <= e->at)
		printf("%s is confined, and not_after refuses every login.\n", name);
	else
		printf("%s is confined.\n", name);
	if (refuses_jobs(e, &jobs))
		printf("Its %s.\n", text_escape(reason, sizeof(reason), jobs.text));
	if (containers_lack(e))
		printf("Its %s, so %s.\n", containers_lack(e),
		       spec_best_effort(spec, SET_ALLOW) ? "they stay closed"
							 : "logins are refused");
	if (spec->state_dir && !e->policy->host.foreign)
		overrides_explain(spec, NULL);
	print_rules(e);
	if (!e->confined)
		return 0;
	if (spec->pool.name)
		print_pool(&spec->pool);
	printf("\nSettings:\n");
	return explain_settings_print(spec) < 0 ? fail_memory(err) : 0;
}
