/* The part of `reload` that no supervisor does. */
#include "cli/sandboxes/reload_share.h"

#include <string.h>

#include "cli/sandboxes/pools.h"
#include "launch/cgroup/share.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/policy/rules.h"

#define SYSTEMD_TIME (5 * SECOND)

/* A pool that the policy no longer has loses its caps. */
static int resize_pool(const struct policy *policy, const struct cgroup_id *id,
		       struct resized_pools *resized, int64_t deadline, struct error *err)
{
	const struct profile *written = catalog_find(&policy->pools, "pool", id->pool, err);
	struct pool pool;

	for (size_t i = 0; i < resized->count; i++)
		if (strcmp(resized->names[i], id->pool) == 0)
			return 0;
	pool_init(&pool);
	if (written)
		pool_caps(written, pool.of);
	/* A failure is reported once, and not waited for again with each member. */
	if (strings_add(&resized->names, &resized->count, id->pool, err) < 0)
		return -1;
	return share_set_pool(id, pool.of, deadline, err);
}

static int apply(const struct inventory *inventory, const struct target *target,
		 const struct spec *spec, struct resized_pools *resized, bool *waits,
		 struct error *err)
{
	int64_t deadline = clock_now() + SYSTEMD_TIME;
	struct cgroup_id id;
	bool found = pools_locate(target, &id);
	int result = 0;

	for (enum setting_id each = 0; each < SET_COUNT; each++)
		waits[each] = share_is_asked(spec, each) && !found && !share_lack(each);
	if (!found)
		return 0;
	waits[SET_POOL] = share_is_asked(spec, SET_POOL) && strcmp(id.pool, spec->pool.name) != 0;
	if (inventory->dry_run)
		return 0;
	/* One that fails holds back no other. */
	if (id.pool[0] && resize_pool(inventory->policy, &id, resized, deadline, err) < 0)
		result = -1;
	if (share_set_weight(&id, spec, deadline, err) < 0)
		result = -1;
	if (!share_lack(SET_MAX_IO_READ) && share_set_io(&id, spec, err) < 0)
		result = -1;
	return result;
}

int reload_share(const struct inventory *inventory, const struct target *target, bool confined,
		 struct resized_pools *resized, struct share_waits *waits, struct error *err)
{
	struct spec spec;
	int result;

	spec_init(&spec, SPEC_LOGIN);
	spec.account = target->account;
	if (confined)
		result = policy_resolve(inventory->policy, &spec, err) == VERDICT_ERROR ? -1 : 0;
	else
		result = policy_apply_profile(inventory->policy, NULL, &spec, err);
	if (result == 0)
		result = apply(inventory, target, &spec, resized, waits->of, err);
	/* It was only borrowed. */
	spec.account = (struct account){ 0 };
	spec_free(&spec);
	return result;
}

void reload_share_end(struct resized_pools *resized)
{
	strings_free(resized->names, resized->count);
}

void reload_share_tell(const struct share_waits *waits, struct result *result)
{
	json_object *names = json_object_new_array();
	const char *lead = "; once it has been stopped: ";

	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		if (!waits->of[id])
			continue;
		result_say(result, "%s%s", lead, setting_name(id));
		json_object_array_add(names, cli_json_text(setting_name(id)));
		lead = ", ";
	}
	json_object_object_add(result->json, "after_stop", names);
}
