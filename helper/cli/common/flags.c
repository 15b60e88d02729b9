/* Settings as the flags of `sandlock run`. */
#include <limits.h>

#include "cli/common/show.h"
#include "lib/base/array.h"
#include "lib/spec/path.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

#define FLAG_SOURCE "command line"

const char *flag_argument(enum setting_id id)
{
	static const char *const arguments[] = {
		[TYPE_COUNT] = "N",	      [TYPE_SIZE] = "SIZE",    [TYPE_PERCENT] = "PERCENT",
		[TYPE_DURATION] = "DURATION", [TYPE_TIME] = "TIME",    [TYPE_BOOLEAN] = "BOOL",
		[TYPE_CHOICE] = "WORD",	      [TYPE_PATH] = "PATH",    [TYPE_MESSAGE] = "TEXT",
		[TYPE_NUMBERS] = "LIST",      [TYPE_PATHS] = "PATH",   [TYPE_SYSCALLS] = "NAMES",
		[TYPE_SETTINGS] = "NAMES",    [TYPE_ON_EXEC] = "RULE", [TYPE_WORDS] = "WORD",
		[TYPE_ENV] = "NAME=VALUE",
	};
	const struct setting_info *info = setting_info(id);

	return info->argument ? info->argument : arguments[info->type];
}

static int make_absolute(char out[PATH_MAX], const char *path, struct error *err)
{
	bool anchored = path[0] == '/' || path_within(path, "~");
	char folder[PATH_MAX] = "";

	if (!*path)
		return fail(err, "the path is empty");
	if (!anchored && !getcwd(folder, sizeof(folder)))
		return fail_errno(err, "cannot find the working directory");
	if (!text_format(out, PATH_MAX, "%s%s%s", folder, anchored ? "" : "/", path))
		return fail(err, "the path is too long");
	/* Where ".." leads depends on the links before it, so only the file system can say. */
	if (path_check(out, err) < 0 && !realpath(path, out))
		return fail_errno(err, "%s", path);
	return 0;
}

/* PATH,KEY=VALUE,... */
static int parse_on_exec(char *text, struct setting_value *value, struct error *err)
{
	struct on_exec_rule rule = on_exec_empty();
	char program[PATH_MAX];

	if (make_absolute(program, strsep(&text, ","), err) < 0 ||
	    on_exec_set(&rule, "program", program, err) < 0)
		return -1;
	while (text) {
		char *limit = strsep(&text, ","), *key = strsep(&limit, "=");

		if (on_exec_set(&rule, key, limit ? limit : "", err) < 0)
			return -1;
	}
	return on_exec_append(value, &rule, err);
}

static int parse_names(enum setting_id id, char *text, struct setting_value *value,
		       struct error *err)
{
	char *rest = NULL;

	for (char *name = strtok_r(text, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
		/* On a command line, people spell a setting as they do its flag. */
		for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
			*dash = '_';
		if (value_parse_item(id, name, value, err) < 0)
			return -1;
	}
	return 0;
}

static int parse_flag(enum setting_id id, const char *text, struct setting_value *value,
		      struct error *err)
{
	AUTO_FREE char *copy = strdup(text);
	char path[PATH_MAX];

	value->given = true;
	value->source = strdup(FLAG_SOURCE);
	if (!copy || !value->source)
		return fail_memory(err);
	switch (setting_info(id)->type) {
	case TYPE_PATH:
		return make_absolute(path, text, err) < 0 ? -1 : value_parse(id, path, value, err);
	case TYPE_PATHS:
		if (make_absolute(path, text, err) < 0)
			return -1;
		return value_parse_item(id, path, value, err);
	case TYPE_SYSCALLS:
	case TYPE_SETTINGS:
		return parse_names(id, copy, value, err);
	case TYPE_WORDS:
	case TYPE_ENV:
		return value_parse_item(id, text, value, err);
	case TYPE_ON_EXEC:
		return parse_on_exec(copy, value, err);
	default:
		return value_parse(id, text, value, err);
	}
}

int settings_set_flag(struct settings *settings, enum setting_id id, const char *text,
		      struct error *err)
{
	struct setting_value *value = &settings->values[id], parsed = value_default(id);
	bool appends =
		setting_info(id)->type == TYPE_ENV ||
		(setting_is_list(id) && value->source && strcmp(value->source, FLAG_SOURCE) == 0);
	int result = parse_flag(id, text ? text : "true", &parsed, err);

	if (result == 0)
		result = (appends ? value_append : value_replace)(id, value, &parsed, err);
	if (result == 0)
		result = value_settle(id, value, err);
	value_reset(id, &parsed);
	return result < 0 ? fail(err, "%s: %s", setting_name(id), err->text) : 0;
}
