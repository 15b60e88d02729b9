/* The pools that the sandboxes are in, for `list`, `status`, `top` and the metrics. */
#include "cli/sandboxes/pools.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#include "cli/sandboxes/table.h"
#include "launch/cgroup/share.h"
#include "lib/base/array.h"
#include "lib/spec/value.h"

/* A cap that is off, or a figure that cannot be read, is SETTING_OFF. */
struct pool_use {
	struct cgroup_id id;
	int64_t sandboxes; /* of those that the command is about */
	int64_t memory, swap, tasks, cpu_usec, ran_out;
	int64_t max_memory, max_swap, max_cpu, max_tasks, weight, max_io_read, max_io_write;
};

struct pool_list {
	struct pool_use *items;
	size_t count;
};

#define FIELD(name) offsetof(struct pool_use, name)

/* A cap goes by its setting's name, inside `limits`. */
static const struct figure {
	size_t offset;
	const char *key, *metric;
	bool is_cap;
	double scale; /* for the metric */
	const char *help;
} figures[] = {
	{ FIELD(sandboxes), NULL, "sandboxes", false, 1, "Sandboxes in the pool." },
	{ FIELD(memory), "memory_bytes", "memory_bytes", false, 1,
	  "Memory in use, less cached files." },
	{ FIELD(swap), "swap_bytes", "swap_bytes", false, 1, "Swap in use." },
	{ FIELD(tasks), "tasks", "tasks", false, 1, "Processes and threads." },
	{ FIELD(cpu_usec), NULL, "cpu_seconds_total", false, 1e-6, "CPU time used." },
	{ FIELD(ran_out), "out_of_memory", "out_of_memory_total", false, 1,
	  "Times that the kernel found it full." },
	{ FIELD(max_memory), "max_memory", "max_memory_bytes", true, 1, "Limit on memory." },
	{ FIELD(max_swap), "max_swap", "max_swap_bytes", true, 1, "Limit on swap." },
	{ FIELD(max_cpu), "max_cpu", "max_cpu_cores", true, 0.01, "Limit on CPU, in cores." },
	{ FIELD(max_tasks), "max_tasks", "max_tasks", true, 1, "Limit on processes and threads." },
	{ FIELD(weight), "weight", "weight", true, 1, "Share against others." },
	{ FIELD(max_io_read), "max_io_read", "max_io_read_bytes", true, 1,
	  "Limit on reading, each second." },
	{ FIELD(max_io_write), "max_io_write", "max_io_write_bytes", true, 1,
	  "Limit on writing, each second." },
};

static int64_t value_of(const struct pool_use *pool, const struct figure *figure)
{
	int64_t value;

	memcpy(&value, (const char *)pool + figure->offset, sizeof(value));
	return value;
}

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

static void free_list(struct pool_list *pools)
{
	free(pools->items);
}

#define AUTO_POOLS __attribute__((cleanup(free_list)))

static struct pool_list gather(const struct inventory *inventory)
{
	struct pool_list pools = { 0 };
	struct cgroup_id id;

	for (size_t i = 0; i < inventory->count; i++) {
		size_t at = 0;

		if (!is_member(&inventory->targets[i], &id))
			continue;
		while (at < pools.count && strcmp(pools.items[at].id.pool, id.pool) != 0)
			at++;
		if (at == pools.count) {
			if (!array_grow(&pools.items, pools.count, sizeof(pools.items[0])))
				break;
			pools.items[pools.count++] = read_pool(&id);
		}
		pools.items[at].sandboxes++;
	}
	if (pools.count > 1)
		qsort(pools.items, pools.count, sizeof(pools.items[0]), compare_names);
	return pools;
}

static json_object *describe_use(const struct pool_use *pool)
{
	json_object *json = json_object_new_object(), *limits = json_object_new_object();

	for (const struct figure *each = figures; each < figures + ARRAY_SIZE(figures); each++)
		if (each->key)
			json_object_object_add(each->is_cap ? limits : json, each->key,
					       cli_json_limit(value_of(pool, each)));
	json_object_object_add(json, "cpu_seconds", cli_json_limit(pool->cpu_usec / 1000000));
	json_object_object_add(json, "limits", limits);
	return json;
}

void pools_describe(json_object *json, const struct target *target)
{
	struct cgroup_id id;
	struct pool_use pool;

	if (!is_member(target, &id)) {
		json_object_object_add(json, "pool", NULL);
		return;
	}
	pool = read_pool(&id);
	json_object_object_add(json, "pool", cli_json_text(id.pool));
	json_object_object_add(json, "pool_use", describe_use(&pool));
}

static void add_cap(struct table *table, enum setting_id id, int64_t cap)
{
	table_cell(table, NULL, "%s", cap == SETTING_OFF ? "-" : value_number_text(id, cap).text);
}

int pools_print_table(const struct inventory *inventory, struct error *err)
{
	static const char *const headings[] = { "POOL",	     ">SANDBOXES", ">TASKS",  ">MEMORY",
						">CPU-TIME", ">MAX-CPU",   ">WEIGHT", NULL };
	AUTO_POOLS struct pool_list pools = gather(inventory);
	struct table table;

	if (pools.count == 0)
		return 0;
	table_start(&table, headings);
	for (const struct pool_use *pool = pools.items; pool < pools.items + pools.count; pool++) {
		table_row(&table);
		table_cell(&table, NULL, "%s", pool->id.pool);
		table_cell(&table, NULL, "%" PRId64, pool->sandboxes);
		table_use_cell(&table, SET_MAX_TASKS, pool->tasks, pool->max_tasks);
		table_use_cell(&table, SET_MAX_MEMORY, pool->memory, pool->max_memory);
		table_cell(&table, NULL, "%s", table_cpu_time(pool->cpu_usec * 1000).text);
		add_cap(&table, SET_MAX_CPU, pool->max_cpu);
		add_cap(&table, SET_WEIGHT, pool->weight);
	}
	putchar('\n');
	return table_print(&table, stdout, err);
}

static void print_line(const struct pool_use *pool, FILE *out)
{
	(void)fprintf(out, "Pool %s: memory %s of %s, tasks %" PRId64 " of %s, max_cpu %s\n",
		      pool->id.pool, text_size(pool->memory).text,
		      value_number_text(SET_MAX_MEMORY, pool->max_memory).text, pool->tasks,
		      value_number_text(SET_MAX_TASKS, pool->max_tasks).text,
		      value_number_text(SET_MAX_CPU, pool->max_cpu).text);
}

void pools_print_status(const struct target *target)
{
	struct cgroup_id id;
	struct pool_use pool;

	if (!is_member(target, &id))
		return;
	pool = read_pool(&id);
	print_line(&pool, stdout);
}

size_t pools_print_lines(const struct inventory *inventory, FILE *out)
{
	AUTO_POOLS struct pool_list pools = gather(inventory);

	for (size_t i = 0; out && i < pools.count; i++)
		print_line(&pools.items[i], out);
	return pools.count;
}

/* A pool's name has nothing that a label would need to escape. */
void pools_print_metrics(const struct inventory *inventory)
{
	AUTO_POOLS struct pool_list pools = gather(inventory);

	for (size_t i = 0; pools.count && i < ARRAY_SIZE(figures); i++) {
		const struct figure *figure = &figures[i];

		printf("# HELP sandlock_pool_%s %s\n# TYPE sandlock_pool_%s %s\n", figure->metric,
		       figure->help, figure->metric,
		       strstr(figure->metric, "_total") ? "counter" : "gauge");
		for (size_t j = 0; j < pools.count; j++) {
			int64_t value = value_of(&pools.items[j], figure);

			if (value != SETTING_OFF)
				printf("sandlock_pool_%s{pool=\"%s\"} %.15g\n", figure->metric,
				       pools.items[j].id.pool, (double)value * figure->scale);
		}
	}
}
