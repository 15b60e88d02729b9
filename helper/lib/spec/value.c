/* The life of one setting's value: its default, copies of it, and lists that grow. */
#include "lib/spec/value.h"

#include <search.h>

#include "lib/base/array.h"
#include "lib/spec/table.h"

struct setting_value value_default(enum setting_id id)
{
	const struct setting_info *info = setting_info(id);

	return (struct setting_value){ .number = info->initial };
}

int64_t value_external(enum setting_id id, int64_t number)
{
	return setting_info(id)->type == TYPE_DURATION ? clock_seconds(number) : number;
}

int64_t value_internal(enum setting_id id, int64_t number)
{
	if (setting_info(id)->type != TYPE_DURATION || number < 0)
		return number;
	return clock_after(0, number);
}

void value_reset(enum setting_id id, struct setting_value *value)
{
	strings_free(value->strings, value->count);
	strings_free(value->added_at, value->added_count);
	free(value->added_from);
	free(value->text);
	free(value->numbers);
	free(value->rules);
	free(value->ranges);
	free(value->source);
	*value = value_default(id);
}

int on_exec_append(struct setting_value *value, const struct on_exec_rule *rule, struct error *err)
{
	if (on_exec_check(rule, err) < 0)
		return -1;
	if (value->count == ON_EXEC_MAX)
		return fail(err, "more than %d programs", ON_EXEC_MAX);
	if (!array_grow(&value->rules, value->count, sizeof(*rule)))
		return fail_memory(err);
	value->rules[value->count++] = *rule;
	return 0;
}

static int copy_text(char **to, const char *from, struct error *err)
{
	*to = from ? strdup(from) : NULL;
	return from && !*to ? fail_memory(err) : 0;
}

/* `from` has not been settled, so its numbers are all in ranges. */
static int copy_items(struct setting_value *to, const struct setting_value *from, struct error *err)
{
	for (size_t i = 0; i < from->range_count; i++) {
		if (!array_grow(&to->ranges, to->range_count, sizeof(*to->ranges)))
			return fail_memory(err);
		to->ranges[to->range_count++] = from->ranges[i];
	}
	for (size_t i = 0; i < from->count; i++) {
		if (from->rules && on_exec_append(to, &from->rules[i], err) < 0)
			return -1;
		if (from->strings &&
		    strings_add(&to->strings, &to->count, from->strings[i], err) < 0)
			return -1;
	}
	return 0;
}

int value_replace(enum setting_id id, struct setting_value *to, const struct setting_value *from,
		  struct error *err)
{
	value_reset(id, to);
	to->given = from->given;
	to->number = from->number;
	if (copy_text(&to->text, from->text, err) < 0 ||
	    copy_text(&to->source, from->source, err) < 0)
		return -1;
	return copy_items(to, from, err);
}

/* A limit that is off allows everything, but for those that give rather than take. */
static int64_t allowance(enum setting_id id, int64_t number)
{
	if (number != SETTING_OFF)
		return id == SET_NICE ? -number : number;
	if (id == SET_CPU_BURST || id == SET_STOP_GRACE || id == SET_NICE)
		return 0;
	return id == SET_WEIGHT ? setting_info(id)->initial : INT64_MAX;
}

bool value_is_lower(enum setting_id id, int64_t number, int64_t other)
{
	return allowance(id, number) < allowance(id, other);
}

int value_raise(enum setting_id id, struct setting_value *to, const struct setting_value *from,
		struct error *err)
{
	return value_is_lower(id, to->number, from->number) ? value_replace(id, to, from, err) : 0;
}

/* True if somebody wrote "all", which is not the same as nobody having written anything. */
static bool says_all(enum setting_id id, const struct setting_value *value)
{
	return id == SET_GPU_DEVICES ? value->number == GPUS_ALL : value->source && !value->given;
}

int value_append(enum setting_id id, struct setting_value *to, const struct setting_value *from,
		 struct error *err)
{
	if (says_all(id, to))
		return 0;
	if (!to->given || says_all(id, from))
		return value_replace(id, to, from, err);
	if (!ARRAY_GROW(to->added_from, to->added_count))
		return fail_memory(err);
	to->added_from[to->added_count] = to->count;
	if (to->source && strcmp(to->source, from->source) != 0 &&
	    strings_add(&to->added_at, &to->added_count, from->source, err) < 0)
		return -1;
	return copy_items(to, from, err);
}

bool value_lists(const struct setting_value *list, const char *word)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->strings[i], word) == 0)
			return true;
	return false;
}

const char *value_item_source(const struct setting_value *value, size_t item)
{
	for (size_t i = value->added_count; i-- > 0;)
		if (value->added_from[i] <= item)
			return value->added_at[i];
	return value->source;
}

static int settle_numbers(struct setting_value *value, size_t limit, struct error *err)
{
	/* For each number, one past the end of the longest range that starts there. */
	AUTO_FREE uint32_t *ends = calloc(limit, sizeof(*ends));
	AUTO_FREE uint32_t *numbers = calloc(limit, sizeof(*numbers));
	uint32_t end = 0;

	if (!ends || !numbers)
		return fail_memory(err);
	for (size_t i = 0; i < value->count; i++)
		ends[value->numbers[i]] = value->numbers[i] + 1;
	for (size_t i = 0; i < value->range_count; i++) {
		struct number_range range = value->ranges[i];

		ends[range.first] = MAX(ends[range.first], range.last + 1);
	}
	value->count = 0;
	for (uint32_t number = 0; number < limit; number++) {
		end = MAX(end, ends[number]);
		if (number < end)
			numbers[value->count++] = number;
	}
	free(value->numbers);
	value->numbers = take_ptr(numbers);
	free(take_ptr(value->ranges));
	value->range_count = 0;
	return 0;
}

static int compare_variables(const void *one, const void *other)
{
	return strncmp(one, other, strcspn(one, "=") + 1);
}

/* Of the variables with one name, the last stays. */
static void settle_variables(struct setting_value *value)
{
	size_t first = value->count;
	void *seen = NULL;

	for (size_t i = value->count; i > 0; i--) {
		char *text = value->strings[i - 1];
		char **last = tsearch(text, &seen, compare_variables);

		if (last && *last != text)
			free(text);
		else
			value->strings[--first] = text;
	}
	value->count -= first;
	memmove(value->strings, value->strings + first, value->count * sizeof(char *));
	tdestroy(seen, keep_item);
}

static void settle_strings(struct setting_value *value)
{
	void *seen = NULL;
	size_t kept = 0, add = 0;

	for (size_t i = 0; i < value->count; i++) {
		char *text = value->strings[i];
		char **first = tsearch(text, &seen, compare_text);

		while (add < value->added_count && value->added_from[add] == i)
			value->added_from[add++] = kept;
		/* With no memory for the search, a repeat stays. It does no harm. */
		if (first && *first != text)
			free(text);
		else
			value->strings[kept++] = text;
	}
	value->count = kept;
	tdestroy(seen, keep_item);
}

int value_settle(enum setting_id id, struct setting_value *value, struct error *err)
{
	if (value->strings)
		(setting_info(id)->type == TYPE_ENV ? settle_variables : settle_strings)(value);
	if (value->range_count)
		return settle_numbers(value, (size_t)setting_info(id)->max + 1, err);
	return 0;
}

void settings_init(struct settings *settings)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		settings->values[id] = value_default(id);
}

void settings_free(struct settings *settings)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		value_reset(id, &settings->values[id]);
}
