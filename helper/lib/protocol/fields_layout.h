/* What the writer and the reader of fields share. */
#pragma once

#include <string.h>

#include "lib/protocol/fields.h"
#include "lib/spec/table.h"

#define FLAG_ESSENTIAL 1

struct field_head {
	uint8_t flags, name_length;
	uint16_t length;
};

/* One setting's entry in a FIELD_SETTINGS or FIELD_DIGESTS array. */
static inline struct field field_of_setting(const struct field *array, enum setting_id id)
{
	bool number = array->type == FIELD_SETTINGS;
	size_t size = number ? sizeof(int64_t) : sizeof(uint32_t);

	return (struct field){ setting_name(id),
			       number ? FIELD_SIGNED : FIELD_UNSIGNED,
			       id * size,
			       size,
			       .initial = number ? setting_info(id)->initial : 0,
			       .essential = number };
}

static inline uint32_t *field_count(const struct field *list, const void *owner)
{
	return (void *)((char *)owner + list->count_offset);
}

static inline int64_t field_load(const struct field *field, const void *member)
{
	if (field->size == sizeof(int64_t))
		return *(const int64_t *)member;
	if (field->size == sizeof(uint8_t))
		return *(const uint8_t *)member;
	return field->type == FIELD_SIGNED ? *(const int32_t *)member
					   : (int64_t) * (const uint32_t *)member;
}
