/* Reads the layout of a policy file from libconfig's tree: its top-level keys. */
#include "lib/parser/parse.h"

#include "lib/base/array.h"
#include "lib/parser/scan.h"
#include "lib/spec/path.h"
#include "lib/spec/suggest.h"
#include "lib/spec/units.h"

/* NULL has been reported. */
static struct profile *parse_named(struct parser *parser, const config_setting_t *node,
				   struct catalog *catalog, const char *kind)
{
	const char *name = config_setting_name(node);
	AUTO_FREE char *source = node_source(parser, node);
	struct profile *profile = source ? catalog_add(catalog, name, source) : NULL;
	const struct profile *first = catalog_get(catalog, name);

	if (!node_allocated(parser, node, profile))
		return NULL;
	if (first != profile)
		parse_error(parser, node, "duplicate %s %.64s: it is also at %s", kind, name,
			    first->source);
	return profile;
}

static void parse_profile(struct parser *parser, const config_setting_t *node)
{
	struct profile *profile = parse_named(parser, node, &parser->policy->profiles, "profile");

	if (profile)
		parse_layer(parser, node, &profile->settings);
}

static void parse_pool(struct parser *parser, const config_setting_t *node)
{
	struct profile *pool = parse_named(parser, node, &parser->policy->pools, "pool");
	const config_setting_t *child;
	struct error err;

	if (!pool || !node_expect(parser, node, NODE_GROUP, "caps in { }"))
		return;
	if (pool_check_name(pool->name, &err) < 0)
		parse_error(parser, node, "%s", err.text);
	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++) {
		enum setting_id id = setting_find(config_setting_name(child));

		if (id == SET_COUNT || pool_takes(id))
			parse_setting(parser, child, &pool->settings, NULL);
		else
			parse_error(parser, child,
				    "a pool cannot have %s; move it to a profile or a rule",
				    setting_name(id));
	}
}

static void parse_history(struct parser *parser, const config_setting_t *node)
{
	int64_t *history = &parser->policy->history;
	struct error err;

	if (!node_expect(parser, node, NODE_STRING | NODE_NUMBER, "a duration such as \"90d\""))
		return;
	if (units_duration(node_text(node), history, &err) < 0)
		node_report(parser, node, &err);
	else if (*history > MAX_HISTORY)
		parse_error(parser, node, "history: it is out of range (0 to 100 years)");
}

static void parse_defaults(struct parser *parser, const config_setting_t *node)
{
	parse_layer(parser, node, &parser->policy->defaults);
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
	if (!node_allocated(parser, node, *folder))
		return;
	path_tidy(*folder);
	if ((*folder)[0] != '/' || !(*folder)[1] || path_is_personal(*folder))
		parse_error(parser, node,
			    "%s: expected the absolute path of one folder for all "
			    "accounts, such as \"/run/sandlock\"",
			    name);
	else if (path_check_literal(*folder, &err) < 0 || path_check(*folder, &err) < 0)
		node_report(parser, node, &err);
}

/* With a `kind`, the value has to be such a list or group, and parse() gets each of its items. */
static const struct {
	const char *name;
	void (*parse)(struct parser *parser, const config_setting_t *node);
	enum node_kind kind;
	const char *wanted;
} sections[] = {
	{ "defaults", .parse = parse_defaults },
	{ "profiles", parse_profile, NODE_GROUP, "{ name = { ... }; }" },
	{ "rules", parse_rule, NODE_LIST, "a list such as ( { ... }, { ... } )" },
	{ "runtime_dir", .parse = parse_folder },
	{ "state_dir", .parse = parse_folder },
	{ "pools", parse_pool, NODE_GROUP, "{ name = { ... }; }" },
	{ "history", .parse = parse_history },
};

static void parse_each(struct parser *parser, const config_setting_t *node,
		       __typeof__(parse_rule) *parse)
{
	const config_setting_t *child;

	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++)
		parse(parser, child);
}

static void parse_section(struct parser *parser, const config_setting_t *node)
{
	const char *name = config_setting_name(node);
	struct suggestion suggestion = { .typed = name };

	if (name[0] == SCAN_MORE_PROFILES)
		name = "profiles";
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		suggest_offer(&suggestion, sections[i].name);
		if (strcmp(name, sections[i].name) != 0)
			continue;
		if (!sections[i].kind)
			sections[i].parse(parser, node);
		else if (node_expect(parser, node, sections[i].kind, sections[i].wanted))
			parse_each(parser, node, sections[i].parse);
		return;
	}
	if (setting_find(name) != SET_COUNT)
		parse_error(parser, node, "%s belongs in defaults, a profile or a rule", name);
	else
		parse_error(parser, node, "unknown key %.64s%s", name,
			    suggestion.hint[0] ? suggestion.hint
					       : "; expected defaults, profiles, pools or rules");
}

bool policy_parse(struct policy *policy, const char *file, const char *text, bool bare,
		  struct problems *problems)
{
	struct parser parser = { policy, file, problems };
	config_t config;
	bool parsed;

	config_init(&config);
	parsed = config_read_string(&config, text);
	if (parsed && bare)
		parse_defaults(&parser, config_root_setting(&config));
	else if (parsed)
		parse_each(&parser, config_root_setting(&config), parse_section);
	else
		problems_add(problems, file, (unsigned int)config_error_line(&config), "%s",
			     config_error_text(&config));
	config_destroy(&config);
	return parsed;
}
