/* The inventory in the text format of Prometheus, for node_exporter's textfile collector. */
#include <inttypes.h>
#include <string.h>

#include "cli/render/describe.h"
#include "lib/base/text.h"
#include "lib/policy/lapse.h"
#include "lib/state/history/host_record.h"

/* The values are those of `list --json`, so that the two cannot disagree. */
struct metric {
	const char *name, *key; /* the key is in the object, or else in its `limits` */
	double scale;
	const char *help;
};

static const struct metric of_sandboxes[] = {
	{ "logins", "logins", 1, "Open logins." },
	{ "processes", "processes", 1, "Living processes." },
	{ "stale_processes", "stale_processes", 1, "Processes behind old walls." },
	{ "memory_bytes", "memory_bytes", 1, "Memory in use." },
	{ "peak_memory_bytes", "peak_memory_bytes", 1, "Most memory used." },
	{ "cpu_seconds_total", "cpu_seconds", 1, "CPU time used." },
	{ "start_time_seconds", "started", 1, "Unix time of the start." },
	{ "idle_seconds", "idle_seconds", 1, "Time since the last use." },
	{ "max_memory_bytes", "max_memory", 1, "Limit on memory." },
	{ "max_processes", "max_processes", 1, "Limit on processes." },
	{ "max_cpu_cores", "max_cpu", 0.01, "Limit on CPU, in cores." },
};

static const struct metric of_pools[] = {
	{ "pool_sandboxes", "sandboxes", 1, "Sandboxes in the pool." },
	{ "pool_memory_bytes", "memory_bytes", 1, "Memory in use, less cached files." },
	{ "pool_swap_bytes", "swap_bytes", 1, "Swap in use." },
	{ "pool_tasks", "tasks", 1, "Processes and threads." },
	{ "pool_cpu_seconds_total", "cpu_usec", 1e-6, "CPU time used." },
	{ "pool_out_of_memory_total", "out_of_memory", 1, "Times that the kernel found it full." },
	{ "pool_max_memory_bytes", "max_memory", 1, "Limit on memory." },
	{ "pool_max_swap_bytes", "max_swap", 1, "Limit on swap." },
	{ "pool_max_cpu_cores", "max_cpu", 0.01, "Limit on CPU, in cores." },
	{ "pool_max_tasks", "max_tasks", 1, "Limit on processes and threads." },
	{ "pool_weight", "weight", 1, "Share against others." },
	{ "pool_max_io_read_bytes", "max_io_read", 1, "Limit on reading, each second." },
	{ "pool_max_io_write_bytes", "max_io_write", 1, "Limit on writing, each second." },
};

static void print_head(const char *name, const char *help)
{
	printf("# HELP sandlock_%s %s\n# TYPE sandlock_%s %s\n", name, help, name,
	       strstr(name, "_total") ? "counter" : "gauge");
}

/* Control characters are escaped already. */
static void print_label(char before, json_object *object, const char *key)
{
	const char *value = json_object_get_string(json_object_object_get(object, key));

	printf("%c%s=\"", before, key);
	for (; value && *value; value++)
		printf("%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
	putchar('"');
}

static void print_sample(const char *name, json_object *object, double value)
{
	printf("sandlock_%s", name);
	if (text_starts(name, "pool_")) {
		print_label('{', object, "pool");
	} else {
		print_label('{', object, "name");
		print_label(',', object, "user");
		print_label(',', object, "kind");
	}
	printf("} %.15g\n", value);
}

/* A limit that is off and a figure that is not known have no sample. */
static void print_metric(const struct metric *metric, json_object *objects, size_t count)
{
	print_head(metric->name, metric->help);
	for (size_t i = 0; i < count; i++) {
		json_object *object = json_object_array_get_idx(objects, i), *value;

		if (!json_object_object_get_ex(object, metric->key, &value))
			value = json_object_object_get(json_object_object_get(object, "limits"),
						       metric->key);
		if (value)
			print_sample(metric->name, object,
				     json_object_get_double(value) * metric->scale);
	}
}

static void print_pools(const struct inventory *inventory)
{
	json_object *objects = json_object_new_array();
	size_t count;
	AUTO_FREE struct pool_use *pools = pools_gather(inventory, &count);

	for (size_t i = 0; i < count; i++) {
		json_object *object = describe_pool(&pools[i]);

		cli_add_text(object, "pool", pools[i].id.pool);
		cli_add_number(object, "sandboxes", pools[i].sandboxes);
		cli_add_number(object, "cpu_usec", pools[i].cpu_usec);
		json_object_array_add(objects, object);
	}
	for (size_t i = 0; count && i < ARRAY_SIZE(of_pools); i++)
		print_metric(&of_pools[i], objects, count);
	json_object_put(objects);
}

static bool is_word(const char *text)
{
	return !text[strspn(text, "abcdefghijklmnopqrstuvwxyz_-")];
}

/* Only root can read the host record. */
static void print_counters(const char *state_dir)
{
	AUTO_CLOSE int store = history_open_store(state_dir);
	AUTO_CLOSE int fd = store < 0 ? -1 : host_record_open(store, 0);
	struct host_record host_record;
	int64_t refused = 0;

	host_record_read(fd, &host_record);
	print_head("limit_events_total", "Times that a limit was met.");
	for (struct host_record_counter *c = host_record.counters;
	     c < host_record.counters + HOST_RECORD_COUNTERS; c++) {
		if (!c->limit[0])
			refused += c->count;
		else if (is_word(c->limit) && is_word(c->action))
			printf("sandlock_limit_events_total{limit=\"%s\",action=\"%s\"} %" PRId64
			       "\n",
			       c->limit, c->action, c->count);
	}
	print_head("refused_logins_total", "Logins that were refused.");
	printf("sandlock_refused_logins_total %" PRId64 "\n", refused);
}

static void print_policy(const struct inventory *inventory)
{
	const struct policy *policy = inventory->policy_binds ? inventory->policy : NULL;
	bool valid =
		policy && !stacks_use_of(&inventory->stacks, inventory->cli->conf).bad_argument;
	size_t lapsed = 0;
	struct error what;

	for (size_t i = 0; policy && i < policy->rule_count; i++) {
		const struct rule *rule = &policy->rules[i];

		for (size_t j = 0;
		     !schedule_has_ended(&rule->schedule, clock_unix()) && j < rule->group_count;
		     j++) {
			valid &= !schedule_covers(&rule->schedule, clock_unix()) ||
				 !lapse_refuses(rule, rule->groups[j], NULL);
			lapsed += lapse_describe(rule, rule->groups[j], &what);
		}
	}
	print_head(
		"policy_valid",
		"0 while the policy's files, a group or the module's arguments refuse everyone.");
	printf("sandlock_policy_valid %d\n", valid);
	print_head("policy_info", "The digest of the policy's files, if they are valid.");
	if (policy)
		printf("sandlock_policy_info{digest=\"%016" PRIx64 "\"} 1\n", policy->digest);
	print_head("policy_lapsed_groups", "Groups that rules name, and that have lapsed.");
	printf("sandlock_policy_lapsed_groups %zu\n", lapsed);
}

static bool only_the_host_lacks(const struct lacks *lacks)
{
	for (size_t i = 0; i < lacks->count; i++)
		if (lacks->items[i].origin != LACK_HOST)
			return false;
	return true;
}

void describe_prometheus(const struct inventory *inventory)
{
	json_object *summaries = json_object_new_array();
	size_t degraded = 0, by_host = 0;
	size_t in_state[TARGET_STATE_COUNT] = { 0 };

	print_head("up", "Whether the sandbox's supervisor answers.");
	FOR_EACH_TARGET(target, inventory) {
		json_object *summary = describe_summary(target);

		in_state[target->state]++;
		degraded += target_is_degraded(target);
		by_host +=
			target_is_degraded(target) && only_the_host_lacks(&target->report->lacks);
		if (target->state != TARGET_STOPPED)
			print_sample("up", summary, target->report != NULL);
		json_object_array_add(summaries, summary);
	}
	print_head("sandboxes", "Sandboxes in each state.");
	for (enum target_state state = 0; state < TARGET_STATE_COUNT; state++)
		printf("sandlock_sandboxes{state=\"%s\"} %zu\n", target_state_name(state),
		       in_state[state]);
	for (size_t i = 0; i < ARRAY_SIZE(of_sandboxes); i++)
		print_metric(&of_sandboxes[i], summaries, inventory->count);
	print_head("degraded", "Sandboxes that lack something which their policy names.");
	printf("sandlock_degraded %zu\n", degraded);
	print_head("degraded_by_host", "Those of them that lack only what this host cannot give.");
	printf("sandlock_degraded_by_host %zu\n", by_host);
	print_pools(inventory);
	json_object_put(summaries);
	print_policy(inventory);
	if (geteuid() == 0)
		print_counters(inventory->state_dir);
}
