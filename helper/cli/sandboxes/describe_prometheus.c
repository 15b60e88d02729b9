/* The inventory in the text format of Prometheus, for node_exporter's textfile collector. */
#include <string.h>

#include "cli/sandboxes/describe.h"
#include "cli/sandboxes/past.h"
#include "cli/sandboxes/pools.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

/* The values are those of `list --json`, so that the two cannot disagree. */
static const struct metric {
	const char *name, *type, *key;
	bool is_limit;
	double scale;
	const char *help;
} metrics[] = {
	{ "logins", "gauge", "logins", false, 1, "Open logins." },
	{ "processes", "gauge", "processes", false, 1, "Living processes." },
	{ "stale_processes", "gauge", "stale_processes", false, 1, "Processes behind old walls." },
	{ "memory_bytes", "gauge", "memory_bytes", false, 1, "Memory in use." },
	{ "peak_memory_bytes", "gauge", "peak_memory_bytes", false, 1, "Most memory used." },
	{ "cpu_seconds_total", "counter", "cpu_seconds", false, 1, "CPU time used." },
	{ "start_time_seconds", "gauge", "started", false, 1, "Unix time of the start." },
	{ "idle_seconds", "gauge", "idle_seconds", false, 1, "Time since the last use." },
	{ "max_memory_bytes", "gauge", "max_memory", true, 1, "Limit on memory." },
	{ "max_processes", "gauge", "max_processes", true, 1, "Limit on processes." },
	{ "max_cpu_cores", "gauge", "max_cpu", true, 0.01, "Limit on CPU, in cores." },
};

static void print_head(const char *name, const char *type, const char *help)
{
	printf("# HELP sandlock_%s %s\n# TYPE sandlock_%s %s\n", name, help, name, type);
}

/* Control characters are escaped already. */
static void print_label(char before, json_object *summary, const char *key)
{
	const char *value = json_object_get_string(json_object_object_get(summary, key));

	printf("%c%s=\"", before, key);
	for (; value && *value; value++)
		printf("%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
	putchar('"');
}

static void print_sample(const char *name, json_object *summary, double value)
{
	printf("sandlock_%s", name);
	print_label('{', summary, "name");
	print_label(',', summary, "user");
	print_label(',', summary, "kind");
	printf("} %.15g\n", value);
}

/* A limit that is off and a figure that is not known have no sample. */
static void print_metric(const struct metric *metric, json_object *summaries, size_t count)
{
	print_head(metric->name, metric->type, metric->help);
	for (size_t i = 0; i < count; i++) {
		json_object *summary = json_object_array_get_idx(summaries, i);
		json_object *value = json_object_object_get(
			metric->is_limit ? json_object_object_get(summary, "limits") : summary,
			metric->key);

		if (value)
			print_sample(metric->name, summary,
				     json_object_get_double(value) * metric->scale);
	}
}

void describe_prometheus(const struct inventory *inventory)
{
	json_object *summaries = json_object_new_array();
	size_t degraded = 0;
	size_t in_state[TARGET_STATE_COUNT] = { 0 };

	print_head("up", "gauge", "Whether the sandbox's supervisor answers.");
	for (struct target *target = inventory->targets; target != inventory_end(inventory);
	     target++) {
		json_object *summary = describe_summary(target);

		in_state[target->state]++;
		degraded += target_is_degraded(target);
		if (target->state != TARGET_STOPPED)
			print_sample("up", summary, target->report != NULL);
		json_object_array_add(summaries, summary);
	}
	print_head("sandboxes", "gauge", "Sandboxes in each state.");
	for (enum target_state state = 0; state < TARGET_STATE_COUNT; state++)
		printf("sandlock_sandboxes{state=\"%s\"} %zu\n", target_state_name(state),
		       in_state[state]);
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		print_metric(&metrics[i], summaries, inventory->count);
	print_head("degraded", "gauge", "Sandboxes that lack something which their policy names.");
	printf("sandlock_degraded %zu\n", degraded);
	pools_print_metrics(inventory);
	json_object_put(summaries);
	past_print_metrics(inventory);
}
