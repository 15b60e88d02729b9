/* Reads the layout of a policy file from libconfig's tree: defaults, profiles and rules. */
#include "lib/policy/parse.h"

#include <search.h>

#include "lib/base/array.h"
#include "lib/policy/scan.h"
#include "lib/spec/path.h"
#include "lib/spec/suggest.h"
#include "lib/spec/table.h"

enum rule_key {
	KEY_USERS,
	KEY_GROUPS,
	KEY_PROFILE,
	KEY_ADD,
	KEY_FINAL,
	KEY_MISSING_OK,
	KEY_SETTING
};

static const char *const rule_keys[] = { "users", "groups",	"profile", "add",
					 "final", "missing_ok", NULL };

static enum rule_key find_rule_key(const config_setting_t *node)
{
	enum rule_key key = 0;

	while (rule_keys[key] && strcmp(rule_keys[key], config_setting_name(node)) != 0)
		key++;
	return key;
}

static bool allocated(struct parser *parser, const config_setting_t *node, bool success)
{
	if (!success)
		parse_error(parser, node, "out of memory");
	return success;
}

static void parse_layer(struct parser *parser, const config_setting_t *node, struct layer *layer,
			bool lists_only)
{
	const config_setting_t *child;

	if (!node_expect(parser, node, NODE_GROUP, "settings in { }"))
		return;
	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++) {
		const char *name = config_setting_name(child);
		enum setting_id id = setting_find(name);

		if (find_rule_key(child) != KEY_SETTING)
			parse_error(parser, child, "%s belongs directly in a rule", name);
		else if (lists_only && id != SET_COUNT && !setting_is_list(id))
			parse_error(parser, child, "%s is not a list; move it out of add", name);
		else
			parse_setting(parser, child, layer, NULL);
	}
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
	if (strchr(name, '*') && (of_group || length > 1))
		return fail(err, "\"%.64s\": the only wildcard is users = [ \"*\" ]", name);
	if (name[0] == '@' || name[0] == '%')
		return fail(err, "for a group, write groups = [ \"%.64s\" ]", name + 1);
	return 0;
}

static struct named_group *intern_group(struct policy *policy, const char *name)
{
	struct named_group **known = tfind(&name, &policy->group_tree, compare_named);
	AUTO_FREE struct named_group *group = NULL;

	if (known)
		return *known;
	group = calloc(1, sizeof(*group));
	if (!group)
		return NULL;
	group->name = strdup(name);
	if (!group->name || !tsearch(group, &policy->group_tree, compare_named)) {
		free(group->name);
		return NULL;
	}
	policy->group_count++;
	return take_ptr(group);
}

static int add_name(struct policy *policy, struct rule *rule, const char *name, bool of_group,
		    struct error *err)
{
	struct named_group *group;

	if (check_name(name, of_group, err) < 0)
		return -1;
	if (strcmp(name, "*") == 0) {
		rule->everyone = true;
		return 0;
	}
	if (!of_group)
		return strings_add(&rule->users, &rule->user_count, name, err);
	group = intern_group(policy, name);
	if (!group || !array_grow(&rule->groups, rule->group_count, sizeof(struct named_group *)))
		return fail_memory(err);
	rule->groups[rule->group_count++] = group;
	return 0;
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
		allocated(parser, node, rule->profile_name);
		break;
	case KEY_ADD:
		parse_layer(parser, node, &rule->added, true);
		break;
	case KEY_FINAL:
		rule->final = parse_switch(parser, node);
		break;
	case KEY_MISSING_OK:
		rule->missing_ok = parse_switch(parser, node);
		break;
	case KEY_SETTING:
		parse_setting(parser, node, &rule->settings, rule_keys);
		break;
	}
}

static void parse_rule(struct parser *parser, const config_setting_t *node)
{
	struct policy *policy = parser->policy;
	const config_setting_t *child;
	struct rule *rule;

	if (!node_expect(parser, node, NODE_GROUP, "a rule in { }") ||
	    !allocated(parser, node, array_grow(&policy->rules, policy->rule_count, sizeof(*rule))))
		return;
	rule = &policy->rules[policy->rule_count++];
	*rule = (struct rule){ .source = node_source(parser, node) };
	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++)
		parse_rule_key(parser, child, rule);
	if (!config_setting_get_member(node, "users") && !config_setting_get_member(node, "groups"))
		parse_error(parser, node, "the rule names nobody; give it users or groups");
}

static void parse_rules(struct parser *parser, const config_setting_t *node)
{
	const config_setting_t *child;

	if (node_expect(parser, node, NODE_LIST, "a list such as ( { ... }, { ... } )"))
		for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++)
			parse_rule(parser, child);
}

static void parse_profile(struct parser *parser, const config_setting_t *node)
{
	struct policy *policy = parser->policy;
	struct profile *profile = NULL, **first = NULL;

	if (array_grow(&policy->profiles, policy->profile_count, sizeof(struct profile *)))
		profile = calloc(1, sizeof(*profile));
	if (!allocated(parser, node, profile))
		return;
	policy->profiles[policy->profile_count++] = profile;
	profile->source = node_source(parser, node);
	profile->name = strdup(config_setting_name(node));
	if (profile->name && profile->source)
		first = tsearch(profile, &policy->profile_tree, compare_named);
	if (!allocated(parser, node, first)) {
		free(profile->name);
		free(profile->source);
		free(policy->profiles[--policy->profile_count]);
		return;
	}
	if (*first != profile)
		parse_error(parser, node, "duplicate profile %.64s: it is also at %s",
			    profile->name, (*first)->source);
	parse_layer(parser, node, &profile->settings, false);
}

static void parse_profiles(struct parser *parser, const config_setting_t *node)
{
	const config_setting_t *child;

	if (node_expect(parser, node, NODE_GROUP, "{ name = { ... }; }"))
		for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++)
			parse_profile(parser, child);
}

static void parse_defaults(struct parser *parser, const config_setting_t *node)
{
	parse_layer(parser, node, &parser->policy->defaults, false);
}

static void parse_folder(struct parser *parser, const config_setting_t *node)
{
	const char *name = config_setting_name(node);
	char **folder = strcmp(name, "state_dir") == 0 ? &parser->policy->state_dir
						       : &parser->policy->runtime_dir;
	struct error err;

	if (!node_expect(parser, node, NODE_STRING, "a path in quotes"))
		return;
	free(*folder);
	*folder = strdup(node_text(node));
	if (!allocated(parser, node, *folder))
		return;
	path_tidy(*folder);
	if ((*folder)[0] != '/' || !(*folder)[1] || strstr(*folder, "%u"))
		parse_error(parser, node,
			    "%s: expected the absolute path of one folder for all "
			    "accounts, such as \"/run/sandlock\"",
			    name);
	else if (path_check_literal(*folder, &err) < 0 || path_check(*folder, &err) < 0)
		node_report(parser, node, &err);
}

static void parse_section(struct parser *parser, const config_setting_t *node)
{
	static const struct {
		const char *name;
		void (*parse)(struct parser *parser, const config_setting_t *node);
	} sections[] = {
		{ "defaults", parse_defaults }, { "profiles", parse_profiles },
		{ "rules", parse_rules },	{ "runtime_dir", parse_folder },
		{ "state_dir", parse_folder },
	};
	const char *name = config_setting_name(node);
	struct suggestion suggestion = { .typed = name };

	if (name[0] == SCAN_MORE_PROFILES)
		name = "profiles";
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (strcmp(name, sections[i].name) == 0) {
			sections[i].parse(parser, node);
			return;
		}
		suggest_offer(&suggestion, sections[i].name);
	}
	if (setting_find(name) != SET_COUNT)
		parse_error(parser, node, "%s belongs in defaults, a profile or a rule", name);
	else
		parse_error(parser, node, "unknown key %.64s%s", name,
			    suggestion.hint[0] ? suggestion.hint
					       : "; expected defaults, profiles or rules");
}

bool policy_parse(struct policy *policy, const char *file, const char *text,
		  struct problems *problems)
{
	struct parser parser = { policy, file, problems };
	const config_setting_t *root, *child;
	config_t config;
	bool parsed;

	config_init(&config);
	parsed = config_read_string(&config, text);
	root = config_root_setting(&config);
	for (unsigned int i = 0; parsed && (child = config_setting_get_elem(root, i)); i++)
		parse_section(&parser, child);
	if (!parsed)
		problems_add(problems, file, (unsigned int)config_error_line(&config), "%s",
			     config_error_text(&config));
	config_destroy(&config);
	return parsed;
}
