/*
 * The specification as bytes, from the module to the helper. There are two kinds of field: a 64-bit
 * number, and a string that ends with NUL. The settings that are given go by name, so a module
 * from before an upgrade is understood. Equal specifications give equal bytes.
 */
#include "lib/base/array.h"
#include "lib/spec/spec.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

#define WIRE_FORMAT ((int64_t)0x534c0200)

/* A failed write shows in ferror(), which is asked once at the end. */
static void put_number(FILE *out, int64_t number)
{
	(void)fwrite(&number, sizeof(number), 1, out);
}

static void put_string(FILE *out, const char *text)
{
	(void)fputs(text ? text : "", out);
	(void)fputc('\0', out);
}

static void put_value(FILE *out, enum setting_id id, const struct setting_value *value)
{
	enum setting_type type = setting_info(id)->type;

	if (!value->given)
		return;
	put_string(out, setting_name(id));
	if (type == TYPE_PATH || type == TYPE_MESSAGE)
		put_string(out, value->text);
	else
		put_number(out, value->number);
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

static void put_spec(FILE *out, const struct spec *spec)
{
	put_number(out, WIRE_FORMAT);
	put_number(out, spec->kind);
	put_string(out, spec->account.name);
	put_string(out, spec->account.home);
	put_number(out, spec->account.uid);
	put_number(out, spec->account.gid);
	put_number(out, (int64_t)spec->account.group_count);
	for (size_t i = 0; i < spec->account.group_count; i++)
		put_number(out, spec->account.groups[i]);
	put_string(out, spec->runtime_dir);
	put_string(out, spec->state_dir);
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		put_value(out, id, spec_value(spec, id));
	put_string(out, "");
}

int spec_encode(const struct spec *spec, char **data, size_t *size, struct error *err)
{
	AUTO_FREE char *bytes = NULL;
	FILE *out = open_memstream(&bytes, size);
	bool failed;

	if (!out)
		return fail_memory(err);
	put_spec(out, spec);
	failed = ferror(out);
	if (fclose(out) != 0 || failed)
		return fail_memory(err);
	if (*size > SPEC_MAX_SIZE)
		return fail(err, "the settings take more than %s", text_size(SPEC_MAX_SIZE).text);
	*data = take_ptr(bytes);
	return 0;
}

/* After the first bad field, every read gives a harmless value, and `bad` is asked at the end. */
struct reader {
	const char *next;
	size_t left;
	bool bad;
};

static int64_t get_number(struct reader *in, int64_t min, int64_t max)
{
	int64_t number = 0;

	in->bad |= in->left < sizeof(number);
	if (in->bad)
		return 0;
	memcpy(&number, in->next, sizeof(number));
	in->next += sizeof(number);
	in->left -= sizeof(number);
	in->bad |= number < min || number > max;
	return in->bad ? 0 : number;
}

static int64_t get_any_number(struct reader *in)
{
	return get_number(in, INT64_MIN, INT64_MAX);
}

/* (uid_t)-1 means "leave unchanged" to the calls that drop privilege. */
static uint32_t get_id(struct reader *in)
{
	return (uint32_t)get_number(in, 0, UINT32_MAX - 1);
}

static const char *get_text(struct reader *in)
{
	const char *text = in->next, *end = in->bad ? NULL : memchr(text, '\0', in->left);

	in->bad |= !end;
	if (!end)
		return "";
	in->next = end + 1;
	in->left -= (size_t)(end + 1 - text);
	return text;
}

static char *get_string(struct reader *in)
{
	char *copy = strdup(get_text(in));

	in->bad |= !copy;
	return copy;
}

/* Reads a count and makes room for the items. Each takes two bytes or more of what is left. */
static void *get_array(struct reader *in, size_t *count, size_t max_count, size_t item_size)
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

static void get_value(struct reader *in, enum setting_id id, struct setting_value *value)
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
	if (setting_is_list(id))
		get_list(in, type, value);
}

static void get_account(struct reader *in, struct account *account)
{
	account->name = get_string(in);
	account->home = get_string(in);
	account->uid = get_id(in);
	account->gid = get_id(in);
	account->groups = get_array(in, &account->group_count, SIZE_MAX, sizeof(gid_t));
	for (size_t i = 0; i < account->group_count; i++)
		account->groups[i] = get_id(in);
	in->bad |= !account->name || !account->name[0];
}

/* Returns the name of a setting that this program does not know, or an empty one. */
static const char *get_settings(struct reader *in, struct settings *settings)
{
	for (;;) {
		const char *name = get_text(in);
		enum setting_id id = setting_find(name);

		if (id == SET_COUNT)
			return name;
		get_value(in, id, &settings->values[id]);
	}
}

int spec_decode(struct spec *spec, const char *data, size_t size, struct error *err)
{
	struct reader in = { data, size, size > SPEC_MAX_SIZE };
	const char *unknown;

	spec_init(spec, SPEC_LOGIN);
	if (get_any_number(&in) != WIRE_FORMAT)
		return fail(err, "the specification is not from this version of sandlock");
	spec->kind = (enum spec_kind)get_number(&in, SPEC_LOGIN, SPEC_RUN);
	get_account(&in, &spec->account);
	spec->runtime_dir = get_string(&in);
	spec->state_dir = get_string(&in);
	unknown = get_settings(&in, &spec->settings);
	if (unknown[0])
		error_format(err, 0,
			     "the helper is older than the module, and does not know %s; reinstall "
			     "sandlock",
			     unknown);
	else if (in.bad || in.left)
		error_format(err, 0, "the specification is garbled");
	else if (spec_validate(spec, err) == 0)
		return 0;
	spec_free(spec);
	return -1;
}
