/* Arrays that grow one item at a time, with no capacity to keep beside the count. */
#pragma once

#include <string.h>

#include "lib/base/error.h"

#define fail_memory(err) (error_format(err, ENOMEM, "cannot go on"), -1)

/*
 * Makes room for one more item in an array that is allocated by this function alone.
 * `array` is the address of its pointer. The room doubles whenever count is a power of two.
 */
static inline bool array_grow(void *array, size_t count, size_t item_size)
{
	void *items;

	memcpy(&items, array, sizeof(items));
	if (items && (count & (count - 1)))
		return true;
	items = reallocarray(items, count ? 2 * count : 1, item_size);
	if (items)
		memcpy(array, &items, sizeof(items));
	return items;
}

#define ARRAY_GROW(array, count) array_grow(&(array), count, sizeof(*(array)))

/* Appends a copy of text. */
int strings_add(char ***strings, size_t *count, const char *text, struct error *err);
void strings_free(char **strings, size_t count);

/* Each text once, in the order in which they first came. All zeros to begin with. */
struct string_set {
	char **items;
	size_t count;
	void *tree;
};

bool string_set_has(const struct string_set *set, const char *text);
MUST_CHECK int string_set_add(struct string_set *set, const char *text, struct error *err);
void string_set_free(struct string_set *set);
#define AUTO_STRING_SET __attribute__((cleanup(string_set_free)))

/* For tsearch() on strings. */
int compare_text(const void *one, const void *other);

/* For qsort() on strings: "a2" comes before "a10". */
static inline int compare_naturally(const void *one, const void *other)
{
	return strverscmp(*(char *const *)one, *(char *const *)other);
}

static inline int compare_int64(const void *one, const void *other)
{
	int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;

	return (a > b) - (a < b);
}

/* For tdestroy(), when the tree does not own its items. */
static inline void keep_item(void *item)
{
	(void)item;
}
