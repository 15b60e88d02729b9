/* Settings as text for people. */
#include "cli/common/show.h"

#include "lib/spec/table.h"
#include "lib/spec/value.h"

static void put_numbers(FILE *out, const struct setting_value *value)
{
	for (size_t first = 0, last = 0; first < value->count; first = ++last) {
		while (last + 1 < value->count &&
		       value->numbers[last + 1] == value->numbers[last] + 1)
			last++;
		(void)fprintf(out, "%s%u", first ? "," : "", value->numbers[first]);
		if (last > first)
			(void)fprintf(out, "-%u", value->numbers[last]);
	}
}

static void put_limit(FILE *out, enum setting_id id, int64_t number)
{
	if (number != SETTING_OFF)
		(void)fprintf(out, " %s=%s", setting_name(id), value_number_text(id, number).text);
}

static void put_list(FILE *out, const struct setting_value *value)
{
	if (value->numbers)
		put_numbers(out, value);
	for (size_t i = 0; value->strings && i < value->count; i++)
		text_print(out, i ? ", " : "", value->strings[i]);
	for (size_t i = 0; value->rules && i < value->count; i++) {
		text_print(out, i ? ", " : "", value->rules[i].program);
		put_limit(out, SET_MAX_MEMORY, value->rules[i].max_memory);
		put_limit(out, SET_MAX_PROCESSES, value->rules[i].max_processes);
		put_limit(out, SET_MAX_CPU, value->rules[i].max_cpu);
	}
}

/* What it means that a setting has no number, text or items. */
static const char *absence(const struct settings *settings, enum setting_id id)
{
	const struct setting_value *values = settings->values;
	bool allow_list = values[SET_FS_READABLE].given || values[SET_FS_WRITABLE].given;

	switch (id) {
	case SET_FS_READABLE:
	case SET_FS_WRITABLE:
		return allow_list ? "none" : "all";
	case SET_GPU_DEVICES:
		if (values[id].given)
			return values[id].number == GPUS_ALL ? "all" : "none";
		return allow_list ? "none" : "all";
	case SET_NET_ALLOW:
	case SET_LOGIN_FROM:
		return values[id].given ? "none" : "all";
	case SET_NUM_CPUS:
		return values[SET_CPU_CORES].given ? "as cpu_cores" : "all";
	case SET_NICE:
		return "unchanged";
	case SET_NOT_AFTER:
		return "never";
	case SET_PRIVATE_TMP:
		return "off";
	default:
		if (setting_info(id)->type == TYPE_NUMBERS && !values[id].given)
			return "all";
		return setting_is_limit(id) ? "unlimited" : "none";
	}
}

static char *finish(FILE *out, char **text)
{
	bool failed = ferror(out);

	if (fclose(out) == 0 && !failed)
		return *text;
	free(*text);
	return NULL;
}

char *show_value(const struct settings *settings, enum setting_id id)
{
	const struct setting_value *value = &settings->values[id];
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	if (value->text)
		text_print(out, "", value->text);
	else if (setting_has(id, FRACTIONS) && value->number != SETTING_OFF)
		text_print(out, "", text_nanoseconds(value->number).text);
	else if (value->count)
		put_list(out, value);
	else if (setting_info(id)->type <= TYPE_CHOICE && value->number != SETTING_OFF)
		text_print(out, "", value_number_text(id, value->number).text);
	else
		text_print(out, "", absence(settings, id));
	return finish(out, &text);
}

char *show_sources(const struct setting_value *value)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	text_print(out, "", value->source ? value->source : "default");
	for (size_t i = 0; i < value->added_count; i++)
		text_print(out, ", ", value->added_at[i]);
	return finish(out, &text);
}
