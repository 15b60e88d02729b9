/* Numbers, strings and values as bytes. */
#include "lib/spec/bytes.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

void put_number(FILE *out, int64_t number)
{
	(void)fwrite(&number, sizeof(number), 1, out);
}

void put_string(FILE *out, const char *text)
{
	(void)fputs(text ? text : "", out);
	(void)fputc('\0', out);
}

void put_value(FILE *out, enum setting_id id, const struct setting_value *value)
{
	enum setting_type type = setting_info(id)->type;

	if (type == TYPE_PATH || type == TYPE_MESSAGE)
		put_string(out, value->text);
	else
		/* A fraction goes as negative milliseconds, which a reader without them refuses. */
		put_number(out, value->milliseconds ? -value->milliseconds : value->number);
	if (!setting_is_list(id))
		return;
	put_number(out, (int64_t)value->count);
	for (size_t i = 0; i < value->count; i++) {
		if (type == TYPE_NUMBERS) {
			put_number(out, value->numbers[i]);
		} else if (type == TYPE_ON_EXEC) {
			put_string(out, value->rules[i].program);
			put_number(out, value->rules[i].max_memory);
			put_number(out, value->rules[i].max_processes);
			put_number(out, value->rules[i].max_cpu);
		} else {
			put_string(out, value->strings[i]);
		}
	}
}

void get_bytes(struct reader *in, void *out, size_t size)
{
	in->bad |= in->left < size;
	if (in->bad)
		return;
	memcpy(out, in->next, size);
	in->next += size;
	in->left -= size;
}

int64_t get_number(struct reader *in, int64_t min, int64_t max)
{
	int64_t number = 0;

	get_bytes(in, &number, sizeof(number));
	in->bad |= number < min || number > max;
	return in->bad ? 0 : number;
}

int64_t get_any_number(struct reader *in)
{
	return get_number(in, INT64_MIN, INT64_MAX);
}

const char *get_text(struct reader *in)
{
	const char *text = in->next, *end = in->bad ? NULL : memchr(text, '\0', in->left);

	in->bad |= !end;
	if (!end)
		return "";
	in->next = end + 1;
	in->left -= (size_t)(end + 1 - text);
	return text;
}

char *get_string(struct reader *in)
{
	char *copy = strdup(get_text(in));

	in->bad |= !copy;
	return copy;
}

void *get_array(struct reader *in, size_t *count, size_t max_count, size_t item_size)
{
	size_t wanted = (size_t)get_number(in, 0, (int64_t)MIN(max_count, in->left / 2));
	void *items = wanted ? calloc(wanted, item_size) : NULL;

	in->bad |= wanted && !items;
	*count = items ? wanted : 0;
	return items;
}

static void get_on_exec(struct reader *in, struct on_exec_rule *rule)
{
	if (!text_format(rule->program, sizeof(rule->program), "%s", get_text(in)))
		in->bad = true;
	rule->max_memory = get_any_number(in);
	rule->max_processes = get_any_number(in);
	rule->max_cpu = get_any_number(in);
}

static void get_list(struct reader *in, enum setting_type type, struct setting_value *value)
{
	if (type == TYPE_NUMBERS) {
		value->numbers = get_array(in, &value->count, SIZE_MAX, sizeof(*value->numbers));
		for (size_t i = 0; i < value->count; i++)
			value->numbers[i] = (uint32_t)get_number(in, 0, UINT32_MAX);
	} else if (type == TYPE_ON_EXEC) {
		value->rules = get_array(in, &value->count, ON_EXEC_MAX, sizeof(*value->rules));
		for (size_t i = 0; i < value->count; i++)
			get_on_exec(in, &value->rules[i]);
	} else {
		value->strings = get_array(in, &value->count, SIZE_MAX, sizeof(char *));
		for (size_t i = 0; i < value->count && !in->bad; i++)
			value->strings[i] = get_string(in);
	}
}

void get_value(struct reader *in, enum setting_id id, struct setting_value *value)
{
	enum setting_type type = setting_info(id)->type;

	in->bad |= value->given;
	if (in->bad)
		return;
	value->given = true;
	if (type == TYPE_PATH || type == TYPE_MESSAGE)
		value->text = get_string(in);
	else
		value->number = get_any_number(in);
	if (setting_has(id, FRACTIONS) && value->number < 0 && value->number != SETTING_OFF)
		value_set_milliseconds(value, -value->number);
	if (setting_is_list(id))
		get_list(in, type, value);
}
