/* Reads a setting's value from text, for the policy and for the command line alike. */
#include <strings.h>

#include "lib/base/array.h"
#include "lib/spec/path.h"
#include "lib/spec/table.h"
#include "lib/spec/units.h"
#include "lib/spec/value.h"

static int read_number(enum setting_id id, const char *text, int64_t *number, struct error *err)
{
	switch (setting_info(id)->type) {
	case TYPE_SIZE:
		return (setting_has(id, OF_RAM) ? units_memory : units_size)(text, number, err);
	case TYPE_PERCENT:
		return units_percent(text, number, err);
	case TYPE_DURATION:
		return units_nanoseconds(text, setting_has(id, FRACTIONS), number, err);
	case TYPE_TIME:
		return units_time(text, number, err);
	default:
		return units_integer(text, number, err);
	}
}

static int parse_limit(enum setting_id id, const char *text, int64_t *number, struct error *err)
{
	const struct setting_info *info = setting_info(id);
	bool zero_is_off = !(info->traits & ZERO_IS_LITERAL);

	*number = SETTING_OFF;
	if (strcasecmp(text, "unlimited") == 0 || (zero_is_off && strcmp(text, "0") == 0))
		return 0;
	if (text[0] == '-' && info->min >= 0)
		return fail(err, "%.64s is negative; for no limit, write \"unlimited\"", text);
	if (read_number(id, text, number, err) < 0)
		return -1;
	if (*number == 0 && zero_is_off && info->type != TYPE_TIME)
		*number = SETTING_OFF;
	if (*number == 0 && id == SET_MAX_LOGINS)
		return fail(err, "0 is ambiguous; write \"unlimited\", or use deny_login");
	return value_check_number(id, *number, err);
}

static int parse_boolean(const char *text, int64_t *number, struct error *err)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*number = (int64_t)(i % 2);
			return 0;
		}
	}
	return fail(err, "\"%.64s\" is neither true nor false", text);
}

static int parse_choice(enum setting_id id, const char *text, int64_t *number, struct error *err)
{
	const char *const *words = setting_info(id)->words;

	for (*number = 0; words[*number]; ++*number)
		if (strcasecmp(text, words[*number]) == 0)
			return value_check_number(id, *number, err);
	error_format(err, 0, "\"%.64s\" is not one of \"%s\"", text, *words);
	while (*++words)
		error_format(err, 0, "%s, \"%s\"", err->text, *words);
	return -1;
}

static int parse_range(enum setting_id id, char *text, struct setting_value *value,
		       struct error *err)
{
	char *dash = *text ? strchr(text + 1, '-') : NULL;
	int64_t first, last;

	if (dash)
		*dash = '\0';
	if (units_integer(text, &first, err) < 0 ||
	    units_integer(dash ? dash + 1 : text, &last, err) < 0)
		return fail(err, "%s; a list of numbers looks like [ 0, 1 ] or \"0-3,8\"",
			    err->text);
	if (value_check_number(id, first, err) < 0 || value_check_number(id, last, err) < 0)
		return -1;
	if (first > last)
		return fail(err, "the range %d-%d runs backwards", (int)first, (int)last);
	if (!array_grow(&value->ranges, value->range_count, sizeof(*value->ranges)))
		return fail_memory(err);
	value->ranges[value->range_count++] =
		(struct number_range){ (uint32_t)first, (uint32_t)last };
	return 0;
}

static int parse_numbers(enum setting_id id, const char *text, struct setting_value *value,
			 struct error *err)
{
	bool all = strcasecmp(text, "all") == 0 || strcasecmp(text, "unlimited") == 0;

	if (all && id == SET_GPU_DEVICES)
		value->number = GPUS_ALL;
	else if (all)
		value->given = false;
	else if (*text && strcasecmp(text, "none") != 0)
		return value_parse_item(id, text, value, err);
	else if (setting_info(id)->traits & NEVER_EMPTY)
		return fail(err,
			    "nothing could run with an empty list; write \"all\" for no limit");
	return 0;
}

/* A checked copy of a path, a name or a message. */
static char *parse_string(enum setting_id id, const char *text, struct error *err)
{
	enum setting_type type = setting_info(id)->type;
	AUTO_FREE char *copy = strdup(text);

	if (!copy) {
		(void)fail_memory(err);
		return NULL;
	}
	if (type == TYPE_PATH || type == TYPE_PATHS)
		path_tidy(copy);
	return value_check_string(id, copy, err) < 0 ? NULL : take_ptr(copy);
}

int value_parse(enum setting_id id, const char *text, struct setting_value *value,
		struct error *err)
{
	value->given = true;
	if (setting_is_limit(id))
		return parse_limit(id, text, &value->number, err);
	switch (setting_info(id)->type) {
	case TYPE_BOOLEAN:
		if (setting_info(id)->words && parse_boolean(text, &value->number, err) < 0)
			return parse_choice(id, text, &value->number, err);
		return parse_boolean(text, &value->number, err);
	case TYPE_CHOICE:
		return parse_choice(id, text, &value->number, err);
	case TYPE_NUMBERS:
		return parse_numbers(id, text, value, err);
	default:
		value->text = parse_string(id, text, err);
		return value->text ? 0 : -1;
	}
}

int value_parse_item(enum setting_id id, const char *text, struct setting_value *value,
		     struct error *err)
{
	AUTO_FREE char *copy = NULL;

	value->given = true;
	if (setting_info(id)->type != TYPE_NUMBERS) {
		copy = parse_string(id, text, err);
		return copy ? strings_add(&value->strings, &value->count, copy, err) : -1;
	}
	copy = strdup(text);
	if (!copy)
		return fail_memory(err);
	for (char *rest = copy; rest;)
		if (parse_range(id, strsep(&rest, ","), value, err) < 0)
			return -1;
	return 0;
}

struct on_exec_rule on_exec_empty(void)
{
	return (struct on_exec_rule){ "", SETTING_OFF, SETTING_OFF, SETTING_OFF };
}

int on_exec_set(struct on_exec_rule *rule, const char *key, const char *text, struct error *err)
{
	enum setting_id id = setting_find(key);
	int64_t *limit = id == SET_MAX_MEMORY	   ? &rule->max_memory
			 : id == SET_MAX_PROCESSES ? &rule->max_processes
			 : id == SET_MAX_CPU	   ? &rule->max_cpu
						   : NULL;

	if (limit)
		return parse_limit(id, text, limit, err) < 0 ? fail(err, "%s: %s", key, err->text)
							     : 0;
	if (strcmp(key, "program") != 0)
		return fail(err, "%.64s is not one of program, max_memory, max_processes, max_cpu",
			    key);
	if (!text_format(rule->program, sizeof(rule->program), "%s", text))
		return fail(err, "the program's path is longer than %d bytes",
			    ON_EXEC_PATH_SIZE - 1);
	path_tidy(rule->program);
	return 0;
}
