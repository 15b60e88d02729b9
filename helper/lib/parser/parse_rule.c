/* Reads one rule from libconfig's tree: whom it names, when it matches, and what it gives. */
#include "lib/base/array.h"
#include "lib/parser/hosts.h"
#include "lib/parser/parse.h"
#include "lib/spec/table.h"
#include "lib/spec/units.h"

enum rule_key {
	KEY_USERS,
	KEY_GROUPS,
	KEY_PROFILE,
	KEY_ADD,
	KEY_FINAL,
	KEY_MISSING_OK,
	KEY_UIDS,
	KEY_FROM,
	KEY_UNTIL,
	KEY_HOURS,
	KEY_AT_LEAST,
	KEY_HOSTS,
	KEY_SETTING
};

static const char *const rule_keys[] = { "users",      "groups", "profile", "add",   "final",
					 "missing_ok", "uids",	 "from",    "until", "hours",
					 "at_least",   "hosts",	 NULL };

static enum rule_key find_rule_key(const config_setting_t *node)
{
	enum rule_key key = 0;

	while (rule_keys[key] && strcmp(rule_keys[key], config_setting_name(node)) != 0)
		key++;
	return key;
}

/* Why the setting cannot stand in those braces of a rule, or NULL. */
static const char *misplaced(enum setting_id id, enum rule_key within)
{
	if (within == KEY_ADD && !setting_is_list(id))
		return "is not a list; move it out of add";
	if (within != KEY_AT_LEAST)
		return NULL;
	if (id == SET_NICE)
		return "gives less as it grows, so at_least cannot raise it; use weight";
	if (setting_is_list(id))
		return "is a list, not a limit; move it from at_least to add";
	return setting_is_limit(id) ? NULL : "is not a limit; move it out of at_least";
}

static void parse_within(struct parser *parser, const config_setting_t *node, struct layer *layer,
			 enum rule_key within)
{
	const config_setting_t *child;

	if (!node_expect(parser, node, NODE_GROUP, "settings in { }"))
		return;
	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++) {
		const char *name = config_setting_name(child);
		enum setting_id id = setting_find(name);

		if (find_rule_key(child) != KEY_SETTING)
			parse_error(parser, child, "%s belongs directly in a rule", name);
		else if (id != SET_COUNT && misplaced(id, within))
			parse_error(parser, child, "%s %s", name, misplaced(id, within));
		else
			parse_setting(parser, child, layer, NULL);
	}
}

void parse_layer(struct parser *parser, const config_setting_t *node, struct layer *layer)
{
	parse_within(parser, node, layer, KEY_SETTING);
}

/* A name that is slightly off would match nobody, and so leave somebody unconfined. */
static int check_name(const char *name, bool of_group, struct error *err)
{
	size_t length = strlen(name);

	if (length == 0)
		return fail(err, "a name is empty");
	if (name[0] == ' ' || name[length - 1] == ' ' || strstr(name, "\u00a0"))
		return fail(err, "\"%.64s\" has a stray space in it", name);
	if (strpbrk(name, "\t\n\r\f"))
		return fail(err, "\"%.64s\" has a control character; write a backslash as \\\\",
			    name);
	if (strchr(name, ','))
		return fail(err, "\"%.64s\" looks like several names; quote each on its own", name);
	if (strchr(name, '*') && (strchr(name, '*')[1] || of_group != (length > 1)))
		return fail(err,
			    "\"%.64s\": the only wildcards are users = [ \"*\" ], and a * that "
			    "ends a group's name",
			    name);
	if (name[0] == '@' || name[0] == '%')
		return fail(err, "for a group, write groups = [ \"%.64s\" ]", name + 1);
	return 0;
}

int rule_add_prefix(struct rule *rule, const char *name, struct error *err)
{
	if (strings_add(&rule->prefixes, &rule->prefix_count, name, err) < 0)
		return -1;
	rule->prefixes[rule->prefix_count - 1][strlen(name) - 1] = '\0';
	return 0;
}

static int add_name(struct policy *policy, struct rule *rule, const char *name, bool of_group,
		    struct error *err)
{
	if (check_name(name, of_group, err) < 0)
		return -1;
	if (strcmp(name, "*") == 0) {
		rule->everyone = true;
		return 0;
	}
	if (!of_group)
		return strings_add(&rule->users, &rule->user_count, name, err);
	if (!strchr(name, '*'))
		return rule_add_group(policy, rule, name, err);
	return rule_add_prefix(rule, name, err);
}

static void parse_names(struct parser *parser, const config_setting_t *node, struct rule *rule,
			bool of_groups)
{
	const config_setting_t *child;
	struct error err;

	if (!node_expect(parser, node, NODE_LIST, "a list of names such as [ \"name\" ]"))
		return;
	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++)
		if (node_expect(parser, child, NODE_STRING, "a name in quotes") &&
		    add_name(parser->policy, rule, node_text(child), of_groups, &err) < 0)
			node_report(parser, child, &err);
}

static bool parse_switch(struct parser *parser, const config_setting_t *node)
{
	return node_expect(parser, node, NODE_BOOLEAN, "true or false, without quotes") &&
	       config_setting_get_bool(node);
}

int rule_add_uids(struct rule *rule, const char *text, struct error *err)
{
	AUTO_FREE char *copy = strdup(text);

	if (!copy)
		return fail_memory(err);
	for (char *rest = copy; rest;) {
		char *to = strsep(&rest, ","), *from = strsep(&to, "-");
		int64_t first, last;

		if (units_integer(from, &first, err) < 0 ||
		    units_integer(to ? to : from, &last, err) < 0)
			return fail(err, "\"%.64s\" is not like \"10000-19999,30000\"", text);
		if (first > last)
			return fail(err, "a range in \"%.64s\" runs backwards", text);
		if (last >= UINT32_MAX)
			return fail(err, "\"%.64s\" is out of range (0 to %u)", text,
				    UINT32_MAX - 1);
		if (!ARRAY_GROW(rule->uids, rule->uid_count))
			return fail_memory(err);
		rule->uids[rule->uid_count++] =
			(struct number_range){ (uint32_t)first, (uint32_t)last };
	}
	return 0;
}

static int add_hours(struct rule *rule, const char *text, struct error *err)
{
	return schedule_add_hours(&rule->schedule, text, err);
}

static int add_host(struct rule *rule, const char *text, struct error *err)
{
	if (hosts_check_name(text, true, err) < 0)
		return -1;
	return strings_add(&rule->hosts, &rule->host_count, text, err);
}

/* Reads one string or number, or a list of them. */
static void parse_items(struct parser *parser, const config_setting_t *node, struct rule *rule,
			__typeof__(rule_add_uids) *add, const char *wanted)
{
	bool list = config_setting_is_list(node);
	const config_setting_t *item = list ? config_setting_get_elem(node, 0) : node;
	struct error err;

	if (!item)
		parse_error(parser, node, "%s: the list is empty; expected %s",
			    config_setting_name(node), wanted);
	for (unsigned int i = 1; item; item = list ? config_setting_get_elem(node, i++) : NULL)
		if (node_expect(parser, item, NODE_STRING | NODE_NUMBER, wanted) &&
		    add(rule, node_text(item), &err) < 0)
			node_report(parser, item, &err);
}

static void parse_moment(struct parser *parser, const config_setting_t *node, int64_t *moment)
{
	struct error err;
	int64_t read;

	if (!node_expect(parser, node, NODE_STRING, "a time such as \"2027-01-15 09:00\""))
		return;
	if (units_one_time(node_text(node), &read, &err) < 0)
		node_report(parser, node, &err);
	else if (read <= 0)
		parse_error(parser, node, "%s: it is before 1970", config_setting_name(node));
	else
		*moment = read;
}

static void parse_rule_key(struct parser *parser, const config_setting_t *node, struct rule *rule)
{
	enum rule_key key = find_rule_key(node);

	switch (key) {
	case KEY_USERS:
	case KEY_GROUPS:
		parse_names(parser, node, rule, key == KEY_GROUPS);
		break;
	case KEY_PROFILE:
		if (!node_expect(parser, node, NODE_STRING, "the name of one profile, in quotes"))
			break;
		rule->profile_source = node_source(parser, node);
		rule->profile_name = strdup(node_text(node));
		node_allocated(parser, node, rule->profile_name);
		break;
	case KEY_ADD:
	case KEY_AT_LEAST:
		parse_within(parser, node, key == KEY_ADD ? &rule->added : &rule->at_least, key);
		break;
	case KEY_FINAL:
		rule->final = parse_switch(parser, node);
		break;
	case KEY_MISSING_OK:
		rule->missing_ok = parse_switch(parser, node);
		break;
	case KEY_UIDS:
		parse_items(parser, node, rule, rule_add_uids,
			    "uids such as \"10000-19999,30000\"");
		break;
	case KEY_FROM:
	case KEY_UNTIL:
		parse_moment(parser, node,
			     key == KEY_FROM ? &rule->schedule.from : &rule->schedule.until);
		break;
	case KEY_HOURS:
		parse_items(parser, node, rule, add_hours, "hours such as \"Mon-Fri 08:00-18:00\"");
		break;
	case KEY_HOSTS: /* parse_hosts() has read it */
		break;
	case KEY_SETTING:
		parse_setting(parser, node, &rule->settings, rule_keys);
		break;
	}
}

/* Returns the policy that is to hold the rule and its groups; NULL if there is no memory. */
static struct policy *parse_hosts(struct parser *parser, const config_setting_t *node,
				  struct rule *rule)
{
	struct policy *policy = parser->policy;
	struct error err;
	int here;

	if (!node)
		return policy;
	if (!policy->host.full[0])
		hosts_identify(&policy->host, NULL);
	parse_items(parser, node, rule, add_host, "names such as [ \"shell1\", \"gpu*\" ]");
	here = hosts_match(&policy->host, rule, &err);
	if (here < 0)
		node_report(parser, node, &err);
	if (!here && !policy->elsewhere)
		policy->elsewhere = policy_new();
	return here ? policy : policy->elsewhere;
}

void parse_rule(struct parser *parser, const config_setting_t *node)
{
	struct parser owner = *parser;
	const config_setting_t *child;
	struct rule begun = { 0 }, *rule;
	struct policy *policy;

	if (!node_expect(parser, node, NODE_GROUP, "a rule in { }"))
		return;
	policy = owner.policy =
		parse_hosts(parser, config_setting_get_member(node, "hosts"), &begun);
	if (!policy || !ARRAY_GROW(policy->rules, policy->rule_count)) {
		node_allocated(parser, node, false);
		strings_free(begun.hosts, begun.host_count);
		return;
	}
	begun.source = node_source(parser, node);
	rule = &policy->rules[policy->rule_count++];
	*rule = begun;
	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++)
		parse_rule_key(&owner, child, rule);
	/* Another host may have groups that this one lacks. */
	rule->missing_ok |= parser->policy->host.foreign;
	if (!config_setting_get_member(node, "users") &&
	    !config_setting_get_member(node, "groups") && !config_setting_get_member(node, "uids"))
		parse_error(parser, node, "the rule names nobody; give it users, groups or uids");
	if (schedule_has_ended(&rule->schedule, rule->schedule.from))
		parse_error(parser, config_setting_get_member(node, "until"),
			    "until: it is not after from, so the rule could never match");
}
