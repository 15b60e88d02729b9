/* What makes settings valid. Each value is checked as it is read, and the whole once resolved. */
#include <seccomp.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/spec/path.h"
#include "lib/spec/suggest.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

#define MAX_MESSAGE 500

int value_check_number(enum setting_id id, int64_t number, struct error *err)
{
	const struct setting_info *info = setting_info(id);
	int64_t least = setting_has(id, FRACTIONS) ? MIN(info->min, MSEC) : info->min;

	if (number == SETTING_OFF && setting_is_limit(id))
		return 0;
	if (number < least || number > info->max)
		return fail(err, "%s is out of range (%s to %s)",
			    value_number_text(id, number).text,
			    value_number_text(id, info->min).text,
			    value_number_text(id, info->max).text);
	return 0;
}

static int check_setting_name(const char *name, struct error *err)
{
	struct suggestion suggestion = { .typed = name };

	if (setting_find(name) != SET_COUNT)
		return 0;
	suggest_offer_settings(&suggestion);
	return fail(err, "\"%.64s\" is not a setting%s", name, suggestion.hint);
}

int value_newer_syscall(const char *name)
{
	/* Each does the work of an older call, and has the same number on every architecture. */
	static const struct {
		const char *name;
		int number;
	} calls[] = { { "fchmodat2", 452 },
		      { "setxattrat", 463 },
		      { "removexattrat", 466 },
		      { "file_setattr", 469 } };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (strcmp(name, calls[i].name) == 0)
			return calls[i].number;
	return 0;
}

static int check_syscall_name(const char *name, struct error *err)
{
	if (!value_newer_syscall(name) && seccomp_syscall_resolve_name(name) == __NR_SCMP_ERROR)
		return fail(err, "\"%.64s\" is not a system call that libseccomp knows", name);
	return 0;
}

static int check_variable(const char *text, struct error *err)
{
	size_t length = strspn(text, LETTERS DIGITS "_");

	if (length == 0 || text[length] != '=' || strchr(DIGITS, text[0]))
		return fail(err,
			    "\"%.64s\" is not NAME=VALUE, with a name of letters, digits and _",
			    text);
	if (strlen(text) >= PATH_MAX)
		return fail(err, "%.*s is longer than %d bytes", (int)MIN(length, 64), text,
			    PATH_MAX - 1);
	return 0;
}

int value_check_string(enum setting_id id, const char *text, struct error *err)
{
	if (setting_info(id)->check && setting_info(id)->check(text, err) < 0)
		return -1;
	switch (setting_info(id)->type) {
	case TYPE_WORDS:
		return 0;
	case TYPE_ENV:
		return check_variable(text, err);
	case TYPE_SYSCALLS:
		return check_syscall_name(text, err);
	case TYPE_SETTINGS:
		return check_setting_name(text, err);
	case TYPE_MESSAGE:
		if (!*text || strlen(text) > MAX_MESSAGE)
			return fail(err, "the message must have 1 to %d bytes; false lifts it",
				    MAX_MESSAGE);
		return 0;
	default:
		if (path_check(text, err) < 0)
			return -1;
		if (id == SET_WORKDIR && path_is_system_folder(text))
			return fail(err, "%s is a system folder; name one such as /srv/course",
				    text);
		return 0;
	}
}

int on_exec_check(const struct on_exec_rule *rule, struct error *err)
{
	if (!rule->program[0])
		return fail(err, "an entry has no program");
	if (path_check(rule->program, err) < 0)
		return -1;
	if (rule->max_memory == SETTING_OFF && rule->max_processes == SETTING_OFF &&
	    rule->max_cpu == SETTING_OFF)
		return fail(err, "%s narrows nothing; give max_memory, max_processes or max_cpu",
			    rule->program);
	if (value_check_number(SET_MAX_MEMORY, rule->max_memory, err) < 0 ||
	    value_check_number(SET_MAX_PROCESSES, rule->max_processes, err) < 0)
		return -1;
	return value_check_number(SET_MAX_CPU, rule->max_cpu, err);
}

static int check_item(enum setting_id id, const struct setting_value *value, size_t i,
		      struct error *err)
{
	switch (setting_info(id)->type) {
	case TYPE_NUMBERS:
		return value_check_number(id, value->numbers[i], err);
	case TYPE_ON_EXEC:
		return on_exec_check(&value->rules[i], err);
	default:
		return value_check_string(id, value->strings[i], err);
	}
}

static int check_value(enum setting_id id, const struct setting_value *value, struct error *err)
{
	bool all_gpus = id == SET_GPU_DEVICES && value->number == GPUS_ALL && !value->count;

	if (value->text && value_check_string(id, value->text, err) < 0)
		return -1;
	if (!setting_is_list(id))
		return value_check_number(id, value->number, err);
	if (value->number != 0 && !all_gpus)
		return fail(err, "a list is expected");
	if (value->given && !value->count && !value->range_count &&
	    (setting_info(id)->traits & NEVER_EMPTY))
		return fail(err, "the list is empty");
	for (size_t i = 0; i < value->count; i++)
		if (check_item(id, value, i, err) < 0)
			return -1;
	return 0;
}

int value_blame(enum setting_id id, const struct setting_value *value, struct error *err)
{
	return fail(err, "%s%s%s: %s", value->source ? value->source : "",
		    value->source ? ": " : "", setting_name(id), err->text);
}

int settings_validate(const struct settings *settings, struct error *err)
{
	const struct setting_value *values = settings->values;

	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (check_value(id, &values[id], err) < 0)
			return value_blame(id, &values[id], err);
	if (values[SET_MAX_DISK].number != SETTING_OFF && !values[SET_WORKDIR].text) {
		error_format(err, 0, NEEDS_WORKDIR);
		return value_blame(SET_MAX_DISK, &values[SET_MAX_DISK], err);
	}
	return 0;
}
