/* Lists and sets of strings. */
#include "lib/base/array.h"

#include <search.h>

int strings_add(char ***strings, size_t *count, const char *text, struct error *err)
{
	if (!array_grow(strings, *count, sizeof(char *)) || !*strings)
		return fail_memory(err);
	(*strings)[*count] = strdup(text);
	if (!(*strings)[*count])
		return fail_memory(err);
	++*count;
	return 0;
}

void strings_free(char **strings, size_t count)
{
	for (size_t i = 0; strings && i < count; i++)
		free(strings[i]);
	free(strings);
}

int compare_text(const void *one, const void *other)
{
	return strcmp(one, other);
}

bool string_set_has(const struct string_set *set, const char *text)
{
	return tfind(text, &set->tree, compare_text);
}

int string_set_add(struct string_set *set, const char *text, struct error *err)
{
	if (string_set_has(set, text))
		return 0;
	if (strings_add(&set->items, &set->count, text, err) < 0)
		return -1;
	return tsearch(set->items[set->count - 1], &set->tree, compare_text) ? 0 : fail_memory(err);
}

void string_set_free(struct string_set *set)
{
	tdestroy(set->tree, keep_item);
	strings_free(set->items, set->count);
}
