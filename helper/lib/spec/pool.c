/* A pool: a budget that several sandboxes share. */
#include "lib/spec/pool.h"

#include <string.h>

#include "lib/spec/value.h"

void pool_init(struct pool *pool)
{
	pool->name = NULL;
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		pool->of[id] = SETTING_OFF;
}

bool pool_takes(enum setting_id id)
{
	return id == SET_MAX_MEMORY || id == SET_MAX_SWAP || id == SET_MAX_CPU ||
	       id == SET_MAX_TASKS || id == SET_WEIGHT || id == SET_MAX_IO_READ ||
	       id == SET_MAX_IO_WRITE;
}

/* The name becomes part of a cgroup's path. */
int pool_check_name(const char *name, struct error *err)
{
	size_t length = strspn(name, LETTERS DIGITS "_-");

	if (length == 0 || name[length] || length > POOL_NAME_MAX)
		return fail(err,
			    "\"%.80s\" cannot name a pool: use up to %d letters, digits, _ or -",
			    name, POOL_NAME_MAX);
	return 0;
}

int pool_validate(const struct pool *pool, const struct settings *settings, struct error *err)
{
	const char *chosen = settings->values[SET_POOL].text;

	if (chosen && (!pool->name || strcmp(chosen, pool->name) != 0))
		return fail(err, "pool: unknown pool \"%.64s\"", chosen);
	if (pool->name && pool_check_name(pool->name, err) < 0)
		return -1;
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		if (pool->of[id] == SETTING_OFF)
			continue;
		if (!pool->name || !pool_takes(id))
			return fail(err, "a pool cannot have %s", setting_name(id));
		if (value_check_number(id, pool->of[id], err) < 0)
			return fail(err, "pool %s: %s: %s", pool->name, setting_name(id),
				    err->text);
	}
	return 0;
}
