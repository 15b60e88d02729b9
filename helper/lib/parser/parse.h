/* What the parts of the parser share: the top level, rules, and the values of settings. */
#pragma once

#include <libconfig.h>

#include "lib/policy/rules.h"

/* Each login has to ask NSS about every one of them. */
#define MAX_REMOTE_GROUPS 2000

struct parser {
	struct policy *policy;
	const char *file;
	struct problems *problems;
};

enum node_kind {
	NODE_STRING = 1 << 0,
	NODE_NUMBER = 1 << 1,
	NODE_BOOLEAN = 1 << 2,
	NODE_LIST = 1 << 3,
	NODE_GROUP = 1 << 4,
};

#define parse_error(parser, node, ...)                                                             \
	problems_add((parser)->problems, (parser)->file, config_setting_source_line(node),         \
		     __VA_ARGS__)

/* True if the node is of one of the kinds. Otherwise reports that `wanted` was expected. */
bool node_expect(struct parser *parser, const config_setting_t *node, unsigned int kinds,
		 const char *wanted);

/* Passes `success` on, after reporting a lack of memory. */
bool node_allocated(struct parser *parser, const config_setting_t *node, bool success);

/* The text of a string or a number. */
const char *node_text(const config_setting_t *node);

/* "FILE:LINE", for the caller to free. NULL has been reported. */
char *node_source(struct parser *parser, const config_setting_t *node);

/* Reports the error under the name of the node, or of the list that it is in. */
void node_report(struct parser *parser, const config_setting_t *node, const struct error *err);

/* Adds the node to the layer. `other_keys`, which ends with NULL, are suggested for a typo too. */
void parse_setting(struct parser *parser, const config_setting_t *node, struct layer *layer,
		   const char *const *other_keys);

/* Reads settings in { }. */
void parse_layer(struct parser *parser, const config_setting_t *node, struct layer *layer);
void parse_rule(struct parser *parser, const config_setting_t *node);

/* `text` is like "10000-19999,30000", and `name` ends in its only *. */
MUST_CHECK int rule_add_uids(struct rule *rule, const char *text, struct error *err);
MUST_CHECK int rule_add_prefix(struct rule *rule, const char *name, struct error *err);

/* Adds one file's text, as scan_policy() left it. False if its syntax is wrong. A `bare` one
 * is the inside of `defaults`. */
bool policy_parse(struct policy *policy, const char *file, const char *text, bool bare,
		  struct problems *problems);
