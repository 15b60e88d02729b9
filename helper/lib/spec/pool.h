/* A pool: a budget that several sandboxes share. */
#pragma once

#include "lib/spec/settings.h"

#define POOL_NAME_MAX 32

struct pool {
	char *name;	       /* NULL: there is none */
	int64_t of[SET_COUNT]; /* SETTING_OFF where the pool gives none */
};

/* No name and no caps. */
void pool_init(struct pool *pool);

/* True for the settings that a pool may give. */
bool pool_takes(enum setting_id id);

MUST_CHECK int pool_check_name(const char *name, struct error *err);

/* Checks that `pool` is the one that the settings choose, and that its caps are in range. */
MUST_CHECK int pool_validate(const struct pool *pool, const struct settings *settings,
			     struct error *err);
