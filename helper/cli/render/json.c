/* A sandbox as JSON. */
#include "cli/inventory/selection.h"
#include "cli/render/describe.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/spec/value.h"
#include "lib/state/overrides.h"

const char *describe_mode(const struct report *report)
{
	return report->has_cgroup ? "cgroup" : "supervisor";
}

json_object *describe_budget(const struct budget *budget)
{
	json_object *json = json_object_new_object();

	cli_add_number(json, "max_memory", budget->memory);
	cli_add_number(json, "max_processes", budget->processes);
	cli_add_number(json, "max_cpu", budget->cpu);
	return json;
}

struct short_text describe_uid(uid_t uid)
{
	AUTO_ACCOUNT struct account account = { 0 };
	struct short_text name;
	struct error err;

	if (account_by_uid(&account, uid, &err) == 0)
		text_escape(name.text, sizeof(name.text), account.name);
	else
		text_format(name.text, sizeof(name.text), "uid %u", uid);
	return name;
}

static json_object *json_set_by(uid_t uid)
{
	json_object *json = json_object_new_object();

	json_object_object_add(json, "by", json_object_new_string(describe_uid(uid).text));
	cli_add_number(json, "by_uid", uid);
	return json;
}

static json_object *json_extension(const struct extension *extension)
{
	json_object *entry = json_set_by(extension->by);

	cli_add_number(entry, "seconds", extension->seconds);
	cli_add_number(entry, "not_after", extension->not_after + extension->seconds);
	return entry;
}

void overrides_add_json(json_object *json, const struct overrides *overrides)
{
	const struct extension *last = overrides_last_extension(overrides);
	json_object *entry, *list;

	json_object_object_add(json, "extension", last ? json_extension(last) : NULL);
	list = cli_add_array(json, "extensions");
	for (size_t i = 0; i < overrides->extension_count; i++)
		json_object_array_add(list, json_extension(&overrides->extension[i]));
	list = cli_add_array(json, "restrictions");
	for (size_t i = 0; i < overrides->restriction_count; i++) {
		const struct restriction *one = &overrides->restrictions[i];

		if (one->until <= clock_unix())
			continue;
		entry = json_set_by(one->by);
		json_object_object_add(entry, "limits", describe_budget(&one->budget));
		cli_add_number(entry, "until", one->until == NEVER ? SETTING_OFF : one->until);
		json_object_array_add(list, entry);
	}
	json_object_object_add(json, "pause",
			       overrides->paused ? json_set_by(overrides->paused_by) : NULL);
}

json_object *describe_pool(const struct pool_use *pool)
{
	json_object *json = json_object_new_object(), *limits = json_object_new_object();

	cli_add_number(json, "memory_bytes", pool->memory);
	cli_add_number(json, "swap_bytes", pool->swap);
	cli_add_number(json, "tasks", pool->tasks);
	cli_add_number(json, "out_of_memory", pool->ran_out);
	cli_add_number(json, "cpu_seconds", pool->cpu_usec / 1000000);
	cli_add_number(limits, "max_memory", pool->max_memory);
	cli_add_number(limits, "max_swap", pool->max_swap);
	cli_add_number(limits, "max_cpu", pool->max_cpu);
	cli_add_number(limits, "max_tasks", pool->max_tasks);
	cli_add_number(limits, "weight", pool->weight);
	cli_add_number(limits, "max_io_read", pool->max_io_read);
	cli_add_number(limits, "max_io_write", pool->max_io_write);
	json_object_object_add(json, "limits", limits);
	return json;
}

static json_object *json_limits(const struct report *report)
{
	static const enum setting_id others[] = { SET_MAX_LOGINS,   SET_TIMEOUT,   SET_IDLE_TIMEOUT,
						  SET_MAX_LIFETIME, SET_NOT_AFTER, SET_STOP_GRACE };
	json_object *json = describe_budget(&report->budget);

	for (const enum setting_id *id = others; id < others + ARRAY_SIZE(others); id++)
		cli_add_number(json, setting_name(*id), value_external(*id, report->terms.of[*id]));
	return json;
}

json_object *describe_identity(const struct target *target)
{
	json_object *json = json_object_new_object();

	cli_add_text(json, "name",
		     target_is_run(target) ? target->address.name : target->account.name);
	cli_add_text(json, "user", target->account.name);
	cli_add_text(json, "kind", target_is_run(target) ? "run" : "login");
	cli_add_text(json, "state", target_state_name(target->state));
	return json;
}

/* A stopped sandbox uses nothing. What one that does not answer uses is not known. */
static void add_no_use(json_object *json, const struct target *target)
{
	static const char *const keys[] = { "logins", "processes", "memory_bytes", "cpu_seconds" };

	cli_add_number(json, "supervisor_pid", SETTING_OFF);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		cli_add_number(json, keys[i], target->state == TARGET_STOPPED ? 0 : SETTING_OFF);
	json_object_object_add(json, "limits", json_object_new_object());
	cli_add_bool(json, "stale", false);
	if (target->failed)
		cli_add_text(json, "error", target->err.text);
}

static void add_use(json_object *json, const struct report *report)
{
	cli_add_number(json, "supervisor_pid", report->supervisor_pid);
	cli_add_number(json, "logins", report->logins);
	cli_add_number(json, "processes", report->processes);
	cli_add_number(json, "memory_bytes", report->memory);
	cli_add_seconds(json, "cpu_seconds", report->cpu);
	json_object_object_add(json, "limits", json_limits(report));
	cli_add_number(json, "terminals",
		       report->terminals.cap ? report->terminals.use : SETTING_OFF);
	cli_add_number(json, "tmp_bytes", report->tmp.cap ? report->tmp.use : SETTING_OFF);
	cli_add_number(json, "disk_bytes", report->disk.cap ? report->disk.use : SETTING_OFF);
	cli_add_bool(json, "stale", report->stale_processes > 0);
	cli_add_number(json, "stale_processes", report->stale_processes);
	cli_add_number(json, "peak_memory_bytes", report->peak_memory);
	cli_add_number(json, "peak_processes", report->peak_processes);
	cli_add_number(json, "read_bytes", report->bytes_read);
	cli_add_number(json, "written_bytes", report->bytes_written);
	cli_add_number(json, "started", report->started);
	cli_add_number(json, "idle_seconds", report->idle);
	cli_add_bool(json, "in_flight", report->in_flight);
	cli_add_bool(json, "enforce", report->terms.of[SET_ENFORCE]);
	cli_add_text(json, "mode", describe_mode(report));
}

static void add_lacks(json_object *json, const struct target *target)
{
	static const char *const origins[] = { "host", "failure", "change", "drift" };
	json_object *list = cli_add_array(json, "lacks");

	cli_add_bool(json, "degraded", target_is_degraded(target));
	for (size_t i = 0; target->report && i < target->report->lacks.count; i++) {
		const struct lack *lack = &target->report->lacks.items[i];
		json_object *entry = json_object_new_object();

		cli_add_text(entry, "setting", lack->setting);
		cli_add_text(entry, "origin", origins[MIN(lack->origin, (uint32_t)LACK_DRIFT)]);
		cli_add_text(entry, "cause", lack->cause);
		json_object_array_add(list, entry);
	}
}

json_object *describe_summary(const struct target *target)
{
	json_object *json = describe_identity(target), *workdirs;
	struct pool_use pool;

	if (target->report)
		add_use(json, target->report);
	else
		add_no_use(json, target);
	cli_add_bool(json, "restricted", target_is_restricted(target));
	cli_add_bool(json, "paused",
		     target->state == TARGET_PAUSED || target_overrides(target)->paused);
	if (pools_read(target, &pool)) {
		cli_add_text(json, "pool", pool.id.pool);
		json_object_object_add(json, "pool_use", describe_pool(&pool));
	} else {
		json_object_object_add(json, "pool", NULL);
	}
	add_lacks(json, target);
	workdirs = cli_add_array(json, "workdirs");
	for (size_t i = 0; i < target->workspace_count; i++)
		json_object_array_add(workdirs, cli_json_text(target->workspaces[i].workdir));
	return json;
}

static json_object *json_process(const struct report_process *process)
{
	json_object *json = json_object_new_object();

	cli_add_number(json, "pid", process->pid);
	cli_add_text(json, "command", process->command);
	cli_add_number(json, "login", process->login);
	cli_add_number(json, "memory_bytes", process->memory);
	cli_add_seconds(json, "cpu_seconds", process->cpu);
	cli_add_bool(json, "stale", process->stale);
	return json;
}

static json_object *json_event(const struct limit_event *event)
{
	json_object *json = json_object_new_object();

	cli_add_number(json, "time", event->time);
	cli_add_text(json, "limit", setting_name((enum setting_id)event->setting));
	cli_add_text(json, "action", event->action);
	cli_add_number(json, "count", event->count);
	cli_add_number(json, "pid", event->pid ? event->pid : SETTING_OFF);
	cli_add_text(json, "command", event->command);
	cli_add_text(json, "message", event->text);
	return json;
}

static void add_lost_jobs(const struct inventory *inventory, const struct target *target,
			  json_object *json)
{
	json_object *list = cli_add_array(json, "losses");
	struct lost_jobs lost;

	inventory_lost_jobs(inventory, target, &lost);
	for (const struct lost_job *job = lost.latest; job < lost.latest + lost.count; job++) {
		json_object *entry = json_object_new_object();

		json_object_object_add(entry, "time", json_object_new_int64(job->time));
		/* It is escaped already. */
		json_object_object_add(entry, "message", json_object_new_string(job->text));
		json_object_array_add(list, entry);
	}
}

json_object *describe_detail(const struct inventory *inventory, const struct target *target)
{
	const struct report *report = target->report;
	json_object *json = describe_summary(target);
	json_object *processes = cli_add_array(json, "process_list");
	json_object *refusals = cli_add_array(json, "refusals");

	if (!target_is_run(target) && (report || target->named))
		overrides_add_json(json, target_overrides(target));
	for (size_t i = 0; report && i < report->listed_count; i++)
		json_object_array_add(processes, json_process(&report->listed[i]));
	for (size_t i = 0; report && i < report->event_count; i++)
		json_object_array_add(refusals, json_event(&report->events[i]));
	if (report)
		json_object_object_add(
			json, "policy_limits",
			describe_budget((struct budget[]){ terms_budget(&report->terms) }));
	add_lost_jobs(inventory, target, json);
	json_object_object_add(json, "quotas",
			       target_has_quotas(target) ? quotas_json(target->address.uid)
							 : json_object_new_array());
	return json;
}
