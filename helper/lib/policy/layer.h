/* The settings that one pair of braces gives, and laying them over others. */
#pragma once

#include "lib/spec/value.h"

struct assignment {
	enum setting_id id;
	struct setting_value value;
};

struct layer {
	struct assignment *items;
	size_t count;
};

/* The groups by which a rule matched: what %g stands for. */
struct group_list {
	char **names;
	size_t count;
};

/* Appends the setting with its default value. NULL if there is no memory. */
struct assignment *layer_add(struct layer *layer, enum setting_id id);
void layer_free(struct layer *layer);

/* NULL if the layer does not give the setting. */
const struct setting_value *layer_find(const struct layer *layer, enum setting_id id);

/* One that has %g in a path, or NULL. */
const struct assignment *layer_find_group_mark(const struct layer *layer);

/* `apply` is value_replace() or value_append(). With no list of groups, %g stays as it is. */
MUST_CHECK int layer_apply(struct settings *settings, const struct layer *layer,
			   __typeof__(value_replace) *apply, const struct group_list *groups,
			   struct error *err);
