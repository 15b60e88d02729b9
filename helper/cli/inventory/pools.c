/* The pools that the sandboxes are in, as the kernel shows them. */
#include <string.h>

#include "cli/inventory/inventory.h"
#include "launch/cgroup/sharing.h"
#include "lib/base/array.h"

bool pools_locate(const struct target *target, struct cgroup_id *id)
{
	const struct report *report = target->report;

	if (!report || !report->has_cgroup)
		return false;
	*id = (struct cgroup_id){ target->address.uid, report->sandbox, report->supervisor_pid,
				  "" };
	return cgroup_find(id);
}

static bool is_member(const struct target *target, struct cgroup_id *id)
{
	return pools_locate(target, id) && id->pool[0];
}

/* The kernel gives up cached files before it finds a pool full. */
static int64_t read_memory(int dir)
{
	int64_t charged = cgroup_value(dir, "memory.current", "");
	int64_t cached = MAX(cgroup_value(dir, "memory.stat", "\nactive_file "), 0) +
			 MAX(cgroup_value(dir, "memory.stat", "\ninactive_file "), 0) +
			 MAX(cgroup_value(dir, "memory.stat", "\nslab_reclaimable "), 0);

	return MAX(charged, cached) - cached;
}

static struct pool_use read_pool(const struct cgroup_id *id)
{
	AUTO_CLOSE int dir = cgroup_open_slice(id);

	return (struct pool_use){
		.id = *id,
		.memory = read_memory(dir),
		.swap = cgroup_value(dir, "memory.swap.current", ""),
		.tasks = MAX(cgroup_value(dir, "pids.current", ""), 0),
		.cpu_usec = MAX(cgroup_value(dir, "cpu.stat", "usage_usec "), 0),
		.ran_out = cgroup_value(dir, "memory.events.local", "\noom "),
		.max_memory = share_read(dir, SET_MAX_MEMORY),
		.max_swap = share_read(dir, SET_MAX_SWAP),
		.max_cpu = share_read(dir, SET_MAX_CPU),
		.max_tasks = share_read(dir, SET_MAX_TASKS),
		.weight = share_read(dir, SET_WEIGHT),
		.max_io_read = share_read(dir, SET_MAX_IO_READ),
		.max_io_write = share_read(dir, SET_MAX_IO_WRITE),
	};
}

static int compare_names(const void *one, const void *other)
{
	const struct pool_use *a = one, *b = other;

	return strverscmp(a->id.pool, b->id.pool);
}

bool pools_read(const struct target *target, struct pool_use *pool)
{
	struct cgroup_id id;

	if (!is_member(target, &id))
		return false;
	*pool = read_pool(&id);
	return true;
}

struct pool_use *pools_gather(const struct inventory *inventory, size_t *count)
{
	struct pool_use *pools = NULL;
	struct cgroup_id id;

	*count = 0;
	FOR_EACH_TARGET(target, inventory) {
		size_t at = 0;

		if (!is_member(target, &id))
			continue;
		while (at < *count && strcmp(pools[at].id.pool, id.pool) != 0)
			at++;
		if (at == *count) {
			if (!ARRAY_GROW(pools, *count))
				break;
			pools[(*count)++] = read_pool(&id);
		}
		pools[at].sandboxes++;
	}
	if (*count > 1)
		qsort(pools, *count, sizeof(*pools), compare_names);
	return pools;
}
