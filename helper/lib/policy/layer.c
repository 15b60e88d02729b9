/* The settings that one pair of braces gives, and laying them over others. */
#include "lib/base/array.h"
#include "lib/policy/rules.h"
#include "lib/spec/path.h"
#include "lib/spec/table.h"

struct assignment *layer_add(struct layer *layer, enum setting_id id)
{
	if (!ARRAY_GROW(layer->items, layer->count))
		return NULL;
	layer->items[layer->count] = (struct assignment){ id, value_default(id) };
	return &layer->items[layer->count++];
}

void layer_free(struct layer *layer)
{
	for (size_t i = 0; i < layer->count; i++)
		value_reset(layer->items[i].id, &layer->items[i].value);
	free(layer->items);
}

const struct setting_value *layer_find(const struct layer *layer, enum setting_id id)
{
	for (size_t i = layer->count; i > 0; i--)
		if (layer->items[i - 1].id == id)
			return &layer->items[i - 1].value;
	return NULL;
}

static bool has_group_mark(const struct assignment *item)
{
	enum setting_type type = setting_info(item->id)->type;
	bool paths = type == TYPE_PATHS || setting_has(item->id, EXPANDED);

	for (size_t i = 0; paths && i < item->value.count; i++)
		if (strstr(item->value.strings[i], "%g"))
			return true;
	return type == TYPE_PATH && item->value.text && strstr(item->value.text, "%g");
}

const struct assignment *layer_find_group_mark(const struct layer *layer)
{
	for (size_t i = 0; i < layer->count; i++)
		if (has_group_mark(&layer->items[i]))
			return &layer->items[i];
	return NULL;
}

/* Adds the path once for each group, or as it is if it has no %g. */
static int fill_list(struct setting_value *to, const char *path, const struct group_list *groups,
		     struct error *err)
{
	char filled[PATH_MAX];

	if (!strstr(path, "%g"))
		return strings_add(&to->strings, &to->count, path, err);
	for (size_t i = 0; i < groups->count; i++)
		if (path_fill_group(filled, sizeof(filled), path, groups->names[i], err) < 0 ||
		    strings_add(&to->strings, &to->count, filled, err) < 0)
			return -1;
	return 0;
}

static int fill_groups(struct setting_value *to, const struct assignment *item,
		       const struct group_list *groups, struct error *err)
{
	const struct setting_value *from = &item->value;

	to->given = true;
	to->source = strdup(from->source);
	if (!to->source)
		return fail_memory(err);
	for (size_t i = 0; i < from->count; i++)
		if (fill_list(to, from->strings[i], groups, err) < 0)
			return -1;
	if (!from->text)
		return 0;
	if (fill_list(to, from->text, groups, err) < 0 || value_settle(item->id, to, err) < 0)
		return -1;
	if (to->count != 1)
		return fail(err,
			    "%%g in %s has to stand for one group, and the rule matched by %zu",
			    from->text, to->count);
	to->text = to->strings[--to->count];
	return 0;
}

int layer_apply(struct settings *settings, const struct layer *layer,
		__typeof__(value_replace) *apply, const struct group_list *groups,
		struct error *err)
{
	for (size_t i = 0; i < layer->count; i++) {
		const struct assignment *item = &layer->items[i];
		struct setting_value filled = value_default(item->id);
		bool fills = groups && has_group_mark(item);
		int result = fills ? fill_groups(&filled, item, groups, err) : 0;

		if (result == 0)
			result = apply(item->id, &settings->values[item->id],
				       fills ? &filled : &item->value, err);
		value_reset(item->id, &filled);
		if (result < 0)
			return value_blame(item->id, &item->value, err);
	}
	return 0;
}
