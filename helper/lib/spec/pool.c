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
	static const char *const names[] = { "max_memory",  "max_swap", "max_cpu",
					     "max_tasks",   "weight",	"max_io_read",
					     "max_io_write" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(setting_name(id), names[i]) == 0)
			return true;
	return false;
}

const struct setting_value *pool_chosen(const struct settings *settings)
{
	enum setting_id id = setting_find("pool");

	return id != SET_COUNT && settings->values[id].text ? &settings->values[id] : NULL;
}

/* The name becomes part of a cgroup's path. */
int pool_check_name(const char *name, struct error *err)
{
	size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");

	if (length == 0 || name[length] || length > POOL_NAME_MAX)
		return fail(err,
			    "\"%.80s\" cannot name a pool: use up to %d letters, digits, _ or -",
			    name, POOL_NAME_MAX);
	return 0;
}

int pool_validate(const struct pool *pool, const struct settings *settings, struct error *err)
{
	const struct setting_value *chosen = pool_chosen(settings);

	if (chosen && (!pool->name || strcmp(chosen->text, pool->name) != 0))
		return fail(err, "pool: unknown pool \"%.64s\"", chosen->text);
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
