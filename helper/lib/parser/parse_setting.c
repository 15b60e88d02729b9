/* Reads the value of one setting from libconfig's tree. Each error is reported, and it goes on. */
#include "lib/base/array.h"
#include "lib/parser/parse.h"
#include "lib/parser/scan.h"
#include "lib/spec/path.h"
#include "lib/spec/suggest.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

#define SCALAR (NODE_STRING | NODE_NUMBER)

/* What each type of setting accepts. */
static const struct {
	unsigned int kinds;
	const char *wanted;
} shapes[] = {
	[TYPE_COUNT] = { SCALAR, "a whole number or \"unlimited\"" },
	[TYPE_SIZE] = { SCALAR, "a size such as \"512M\"" },
	[TYPE_PERCENT] = { SCALAR, "a percentage such as 50" },
	[TYPE_DURATION] = { SCALAR, "a duration such as \"15m\"" },
	[TYPE_TIME] = { SCALAR, "a time such as \"2027-01-15 11:00\"" },
	[TYPE_BOOLEAN] = { NODE_BOOLEAN, "true or false, without quotes" },
	[TYPE_CHOICE] = { NODE_STRING, "a word in quotes" },
	[TYPE_PATH] = { NODE_STRING, "a path in quotes, or false" },
	[TYPE_MESSAGE] = { NODE_STRING, "a message in quotes, or false" },
	[TYPE_NUMBERS] = { NODE_STRING | NODE_LIST, "a list such as [ 0, 1 ] or \"0-3,8\"" },
	[TYPE_PATHS] = { NODE_LIST, "a list of paths such as [ \"/srv\" ]" },
	[TYPE_SYSCALLS] = { NODE_LIST, "a list of names such as [ \"ptrace\" ]" },
	[TYPE_SETTINGS] = { NODE_LIST, "a list of settings such as [ \"tcp_bind\" ]" },
	[TYPE_ON_EXEC] = { NODE_LIST, "a list such as ( { program = \"/usr/bin/x\"; ... } )" },
	[TYPE_WORDS] = { NODE_LIST, "a list of strings in [ ]" },
	[TYPE_ENV] = { NODE_GROUP, "{ NAME = \"value\"; }" },
};

static enum node_kind node_kind(const config_setting_t *node)
{
	switch (config_setting_type(node)) {
	case CONFIG_TYPE_STRING:
		return config_setting_get_string(node)[0] == SCAN_NUMBER ? NODE_NUMBER
									 : NODE_STRING;
	case CONFIG_TYPE_BOOL:
		return NODE_BOOLEAN;
	case CONFIG_TYPE_GROUP:
		return NODE_GROUP;
	default:
		return NODE_LIST;
	}
}

const char *node_text(const config_setting_t *node)
{
	return config_setting_get_string(node) + (node_kind(node) == NODE_NUMBER);
}

void node_report(struct parser *parser, const config_setting_t *node, const struct error *err)
{
	const config_setting_t *named = node;

	while (!config_setting_name(named))
		named = config_setting_parent(named);
	parse_error(parser, node, "%.64s: %s", config_setting_name(named), err->text);
}

bool node_expect(struct parser *parser, const config_setting_t *node, unsigned int kinds,
		 const char *wanted)
{
	static const char *const found[] = { "a string", "a number", "true or false", "a list",
					     "a group in { }" };
	enum node_kind kind = node_kind(node);
	struct error err;

	if (kind == NODE_STRING && node_text(node)[0] == SCAN_REPORTED)
		return false;
	if (kind & kinds)
		return true;
	error_format(&err, 0, "wrong type: expected %s, not %s", wanted,
		     found[__builtin_ctz(kind)]);
	node_report(parser, node, &err);
	return false;
}

bool node_allocated(struct parser *parser, const config_setting_t *node, bool success)
{
	if (!success)
		parse_error(parser, node, "out of memory");
	return success;
}

char *node_source(struct parser *parser, const config_setting_t *node)
{
	char *source;

	if (asprintf(&source, "%s:%u", parser->file, config_setting_source_line(node)) >= 0)
		return source;
	parse_error(parser, node, "out of memory");
	return NULL;
}

static void parse_on_exec(struct parser *parser, const config_setting_t *node,
			  struct setting_value *value)
{
	struct on_exec_rule rule = on_exec_empty();
	const config_setting_t *key;
	struct error err;
	bool whole = true;

	if (!node_expect(parser, node, NODE_GROUP, "{ program = \"/usr/bin/x\"; ... }"))
		return;
	for (unsigned int i = 0; (key = config_setting_get_elem(node, i)); i++) {
		if (!node_expect(parser, key, SCALAR, "a string or a number")) {
			whole = false;
		} else if (on_exec_set(&rule, config_setting_name(key), node_text(key), &err) < 0) {
			parse_error(parser, key, "on_exec: %s", err.text);
			whole = false;
		}
	}
	if (strstr(rule.program, "%g"))
		parse_error(parser, node, "on_exec: a program's path cannot have %%g");
	if (whole &&
	    (path_check_literal(rule.program, &err) < 0 || on_exec_append(value, &rule, &err) < 0))
		node_report(parser, node, &err);
}

/* Reads a string or a number with value_parse() or value_parse_item(). */
static void parse_text(struct parser *parser, const config_setting_t *node, struct assignment *item,
		       __typeof__(value_parse) *parse)
{
	enum setting_type type = setting_info(item->id)->type;
	bool is_path = type == TYPE_PATH || type == TYPE_PATHS;
	struct error err;

	if ((is_path && path_check_literal(node_text(node), &err) < 0) ||
	    parse(item->id, node_text(node), &item->value, &err) < 0)
		node_report(parser, node, &err);
}

static void parse_list(struct parser *parser, const config_setting_t *node, struct assignment *item)
{
	enum setting_type type = setting_info(item->id)->type;
	bool numbers = type == TYPE_NUMBERS;
	const config_setting_t *child;
	struct error err;

	item->value.given = true;
	if (numbers && config_setting_length(node) == 0 &&
	    value_parse(item->id, "none", &item->value, &err) < 0)
		node_report(parser, node, &err);
	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++) {
		/* Each wrong name costs a search for the right one. */
		if (parser->problems->total > MAX_PROBLEMS)
			break;
		if (type == TYPE_ON_EXEC)
			parse_on_exec(parser, child, &item->value);
		else if (node_expect(parser, child, numbers ? SCALAR : NODE_STRING,
				     numbers ? "a number" : "a string"))
			parse_text(parser, child, item, value_parse_item);
	}
}

static void parse_variables(struct parser *parser, const config_setting_t *node,
			    struct assignment *item)
{
	const config_setting_t *child;
	struct error err;

	item->value.given = true;
	for (unsigned int i = 0; (child = config_setting_get_elem(node, i)); i++) {
		const char *name = config_setting_name(child);
		char text[PATH_MAX + 1];

		if (!node_expect(parser, child, SCALAR, "a value in quotes"))
			continue;
		/* One that is cut short is too long for the check. */
		text_format(text, sizeof(text), "%s=%s", name + (name[0] == SCAN_ODD_NAME),
			    node_text(child));
		if (value_parse_item(item->id, text, &item->value, &err) < 0)
			parse_error(parser, child, "%s: %s", setting_name(item->id), err.text);
	}
}

static void parse_value(struct parser *parser, const config_setting_t *node,
			struct assignment *item)
{
	enum setting_type type = setting_info(item->id)->type;
	enum node_kind kind = node_kind(node);

	/* So that a later rule can take back an earlier one's workdir or deny_login. */
	if ((type == TYPE_PATH || type == TYPE_MESSAGE) && kind == NODE_BOOLEAN &&
	    !config_setting_get_bool(node))
		return;
	/* A boolean may have a word besides. */
	if (!(kind == NODE_STRING && type == TYPE_BOOLEAN && setting_info(item->id)->words) &&
	    !node_expect(parser, node, shapes[type].kinds, shapes[type].wanted))
		return;
	if (kind == NODE_LIST) {
		parse_list(parser, node, item);
	} else if (kind == NODE_GROUP) {
		parse_variables(parser, node, item);
	} else if (kind == NODE_BOOLEAN) {
		item->value.given = true;
		item->value.number = config_setting_get_bool(node) != 0;
	} else {
		parse_text(parser, node, item, value_parse);
	}
}

void parse_setting(struct parser *parser, const config_setting_t *node, struct layer *layer,
		   const char *const *other_keys)
{
	struct suggestion suggestion = { .typed = config_setting_name(node) };
	enum setting_id id = setting_find(suggestion.typed);
	struct assignment *item;

	if (id == SET_COUNT) {
		for (; other_keys && *other_keys; other_keys++)
			suggest_offer(&suggestion, *other_keys);
		if (parser->problems->total < MAX_PROBLEMS)
			suggest_offer_settings(&suggestion);
		parse_error(parser, node, "unknown setting %.64s%s", suggestion.typed,
			    suggestion.hint);
		return;
	}
	item = layer_add(layer, id);
	if (!node_allocated(parser, node, item))
		return;
	item->value.source = node_source(parser, node);
	parse_value(parser, node, item);
}
