/*
 * The fields of each message. A member's name is its name on the wire, and must stay so. Mark a
 * new field of a request as essential if a supervisor that ignored it would do the wrong thing.
 */

#include "lib/spec/table.h"
#include "lib/wire/cgroup_files.h"
#include "lib/wire/protocol.h"
#include "lib/wire/supervisor_setup.h"

/* The items of an int64_t[SET_COUNT] go by their settings' names. */
static struct field setting_field(uint32_t id)
{
	if (id == SET_COUNT)
		return (struct field){ 0 };
	return (struct field){ setting_name(id),
			       setting_info(id)->type == TYPE_DURATION ? FIELD_SECONDS
								       : FIELD_SIGNED,
			       id * sizeof(int64_t),
			       sizeof(int64_t),
			       .initial = setting_info(id)->initial,
			       .essential = true };
}

/* So do those of a uint32_t[SET_COUNT]. */
static struct field digest_field(uint32_t id)
{
	return (struct field){ setting_field(id).name, FIELD_UNSIGNED, id * sizeof(uint32_t),
			       .size = sizeof(uint32_t) };
}

/* clang-format off */
static const struct field budget_fields[] = {
	{ FIELD(budget, memory, FIELD_SIGNED), .initial = SETTING_OFF },
	{ FIELD(budget, processes, FIELD_SIGNED), .initial = SETTING_OFF },
	{ FIELD(budget, cpu, FIELD_SIGNED), .initial = SETTING_OFF },
	{ 0 },
};

static const struct field on_exec_rule_fields[] = {
	{ FIELD(on_exec_rule, program, FIELD_TEXT) },
	{ FIELD(on_exec_rule, max_memory, FIELD_SIGNED), .initial = SETTING_OFF },
	{ FIELD(on_exec_rule, max_processes, FIELD_SIGNED), .initial = SETTING_OFF },
	{ FIELD(on_exec_rule, max_cpu, FIELD_SIGNED), .initial = SETTING_OFF },
	{ 0 },
};

#define FRACTION(name, id) name, FIELD_FRACTION, (id) * sizeof(int64_t), sizeof(int64_t)

static const struct field fraction_fields[] = {
	{ FRACTION("timeout", SET_TIMEOUT), .essential = true },
	{ FRACTION("stop_grace", SET_STOP_GRACE), .essential = true },
	{ FRACTION("max_cpu_time", SET_MAX_CPU_TIME), .essential = true },
	{ FRACTION("max_total_cpu_time", SET_MAX_TOTAL_CPU_TIME), .essential = true },
	{ 0 },
};

const struct field terms_fields[] = {
	/* `exact` adds fractions to the durations in `of`. It comes first, as it has no defaults. */
	{ "exact", FIELD_RECORD, offsetof(struct terms, of), .fields = fraction_fields },
	{ FIELD(terms, of, FIELD_RECORD), .field_at = setting_field },
	{ FIELD(terms, walls, FIELD_UNSIGNED) },
	{ FIELD(terms, deny_login, FIELD_BOOLEAN) },
	{ FIELD_LIST(terms, on_exec, on_exec_count, FIELD_RECORD), .fields = on_exec_rule_fields },
	{ 0 },
};

static const struct field wall_digests_fields[] = {
	{ FIELD(wall_digests, of, FIELD_RECORD), .field_at = digest_field },
	{ 0 },
};

static const struct field wire_session_fields[] = {
	{ FIELD(wire_session, service, FIELD_TEXT) },
	{ FIELD(wire_session, decided_at, FIELD_SIGNED) },
	{ FIELD(wire_session, batch, FIELD_BOOLEAN) },
	{ FIELD(wire_session, sealed, FIELD_BOOLEAN) },
	{ FIELD(wire_session, silent, FIELD_BOOLEAN) },
	{ FIELD(wire_session, other_user, FIELD_BOOLEAN), .essential = true },
	{ FIELD(wire_session, tallied, FIELD_BOOLEAN), .essential = true },
	{ FIELD(wire_session, called_back, FIELD_BOOLEAN), .essential = true },
	{ 0 },
};

static const struct field reload_request_fields[] = {
	{ FIELD(reload_request, terms, FIELD_RECORD), .fields = terms_fields },
	{ FIELD_LIST(reload_request, timed_rules, timed_rules_size, FIELD_ARRAY) },
	{ 0 },
};

static const struct field extension_fields[] = {
	{ FIELD(extension, not_after, FIELD_SIGNED) },
	{ FIELD(extension, seconds, FIELD_SIGNED) },
	{ FIELD(extension, by, FIELD_UNSIGNED) },
	{ FIELD(extension, kind, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field restriction_fields[] = {
	{ FIELD(restriction, budget, FIELD_RECORD), .fields = budget_fields },
	{ FIELD(restriction, until, FIELD_SIGNED) },
	{ FIELD(restriction, by, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field overrides_fields[] = {
	{ FIELD_LIST(overrides, extension, extension_count, FIELD_RECORD),
	  .fields = extension_fields },
	{ FIELD_LIST(overrides, restrictions, restriction_count, FIELD_RECORD),
	  .fields = restriction_fields },
	{ FIELD(overrides, paused, FIELD_BOOLEAN) },
	{ FIELD(overrides, paused_by, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field resume_request_fields[] = {
	{ FIELD(resume_request, by, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field extend_request_fields[] = {
	{ FIELD(extend_request, seconds, FIELD_SIGNED) },
	{ FIELD(extend_request, at, FIELD_SIGNED), .essential = true },
	{ FIELD(extend_request, reset, FIELD_BOOLEAN) },
	{ FIELD(extend_request, by, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field announce_request_fields[] = {
	{ FIELD(announce_request, text, FIELD_TEXT) },
	{ 0 },
};

static const struct field join_fields[] = {
	{ FIELD(join, terms, FIELD_RECORD), .fields = terms_fields },
	{ FIELD(join, digests, FIELD_RECORD), .fields = wall_digests_fields },
	{ FIELD(join, session, FIELD_RECORD), .fields = wire_session_fields },
	{ FIELD(join, traps, FIELD_UNSIGNED) },
	{ FIELD(join, greeting, FIELD_TEXT), .essential = true },
	{ FIELD_LIST(join, timed_rules, timed_rules_size, FIELD_ARRAY), .essential = true },
	{ 0 },
};

static const struct field tag_fields[] = {
	{ FIELD(tag, sandbox, FIELD_UNSIGNED) },
	{ FIELD(tag, login, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field shared_fields[] = {
	{ FIELD(shared, fds, FIELD_FDS) },
	{ FIELD(shared, data, FIELD_BYTES) },
	{ 0 },
};

static const struct field welcome_fields[] = {
	{ FIELD(welcome, tag, FIELD_RECORD), .fields = tag_fields },
	{ FIELD(welcome, shared, FIELD_RECORD), .fields = shared_fields },
	{ FIELD(welcome, supervisor, FIELD_SIGNED) },
	{ FIELD(welcome, keeper, FIELD_SIGNED) },
	{ FIELD(welcome, supervisor_uid, FIELD_UNSIGNED) },
	{ FIELD(welcome, has_cgroup, FIELD_BOOLEAN) },
	{ FIELD(welcome, counts_ipc, FIELD_BOOLEAN) },
	{ FIELD(welcome, holds_shares, FIELD_BOOLEAN) },
	{ FIELD(welcome, spare_tasks, FIELD_UNSIGNED) },
	{ FIELD(welcome, max_lacks, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field view_plan_fields[] = {
	{ FIELD(view_plan, traps, FIELD_UNSIGNED) },
	{ FIELD(view_plan, num_cpus, FIELD_UNSIGNED) },
	{ FIELD(view_plan, streams, FIELD_BYTES) },
	{ 0 },
};

static const struct field lack_fields[] = {
	{ FIELD(lack, setting, FIELD_TEXT) },
	{ FIELD(lack, cause, FIELD_TEXT) },
	{ FIELD(lack, origin, FIELD_UNSIGNED) },
	{ 0 },
};

const struct field lacks_fields[] = {
	{ FIELD_LIST(lacks, items, count, FIELD_RECORD), .fields = lack_fields },
	{ 0 },
};

static const struct field built_walls_fields[] = {
	{ FIELD(built_walls, shared, FIELD_RECORD), .fields = shared_fields },
	{ FIELD(built_walls, view, FIELD_RECORD), .fields = view_plan_fields },
	{ FIELD(built_walls, pinned, FIELD_BOOLEAN) },
	{ FIELD(built_walls, cores, FIELD_BYTES) },
	{ FIELD(built_walls, lacks, FIELD_RECORD), .fields = lacks_fields },
	{ 0 },
};

static const struct field cgroup_files_fields[] = {
	{ FIELD(cgroup_files, fds, FIELD_FDS) },
	{ FIELD(cgroup_files, name, FIELD_TEXT) },
	{ FIELD(cgroup_files, pool, FIELD_TEXT) },
	{ 0 },
};

static const struct field child_event_fields[] = {
	{ FIELD(child_event, code, FIELD_SIGNED) },
	{ FIELD(child_event, status, FIELD_SIGNED) },
	{ 0 },
};

static const struct field status_request_fields[] = {
	{ FIELD(status_request, with_processes, FIELD_BOOLEAN) },
	{ 0 },
};

static const struct field limit_event_fields[] = {
	{ FIELD(limit_event, time, FIELD_SIGNED) },
	{ FIELD(limit_event, count, FIELD_UNSIGNED) },
	{ FIELD(limit_event, setting, FIELD_SIGNED) },
	{ FIELD(limit_event, pid, FIELD_SIGNED) },
	{ FIELD(limit_event, command, FIELD_TEXT) },
	{ FIELD(limit_event, action, FIELD_TEXT) },
	{ FIELD(limit_event, text, FIELD_TEXT) },
	{ 0 },
};

static const struct field report_room_fields[] = {
	{ FIELD(report_room, cap, FIELD_SIGNED) },
	{ FIELD(report_room, use, FIELD_SIGNED) },
	{ 0 },
};

static const struct field report_process_fields[] = {
	{ FIELD(report_process, pid, FIELD_SIGNED) },
	{ FIELD(report_process, login, FIELD_UNSIGNED) },
	{ FIELD(report_process, stale, FIELD_BOOLEAN) },
	{ FIELD(report_process, command, FIELD_TEXT) },
	{ FIELD(report_process, memory, FIELD_SIGNED) },
	{ FIELD(report_process, cpu, FIELD_SIGNED) },
	{ 0 },
};

static const struct field report_fields[] = {
	{ FIELD(report, name, FIELD_TEXT) },
	{ FIELD(report, user, FIELD_TEXT) },
	{ FIELD(report, uid, FIELD_UNSIGNED) },
	{ FIELD(report, sandbox, FIELD_UNSIGNED) },
	{ FIELD(report, state, FIELD_UNSIGNED) },
	{ FIELD(report, supervisor_pid, FIELD_SIGNED) },
	{ FIELD(report, started, FIELD_SIGNED) },
	{ FIELD(report, idle, FIELD_SIGNED), .initial = SETTING_OFF },
	{ FIELD(report, in_flight, FIELD_BOOLEAN) },
	{ FIELD(report, has_cgroup, FIELD_BOOLEAN) },
	{ FIELD(report, logins, FIELD_UNSIGNED) },
	{ FIELD(report, processes, FIELD_UNSIGNED) },
	{ FIELD(report, stale_processes, FIELD_UNSIGNED) },
	{ FIELD(report, peak_processes, FIELD_UNSIGNED) },
	{ FIELD(report, memory, FIELD_SIGNED) },
	{ FIELD(report, peak_memory, FIELD_SIGNED) },
	{ FIELD(report, cpu, FIELD_SIGNED) },
	{ FIELD(report, bytes_read, FIELD_SIGNED) },
	{ FIELD(report, bytes_written, FIELD_SIGNED) },
	{ FIELD(report, budget, FIELD_RECORD), .fields = budget_fields },
	{ FIELD(report, narrowed, FIELD_RECORD), .fields = budget_fields },
	{ FIELD(report, overrides, FIELD_RECORD), .fields = overrides_fields },
	{ FIELD(report, next_final, FIELD_SIGNED) },
	{ FIELD(report, terms, FIELD_RECORD), .fields = terms_fields },
	{ FIELD(report, digests, FIELD_RECORD), .fields = wall_digests_fields },
	{ FIELD(report, counts_forks, FIELD_BOOLEAN) },
	{ FIELD(report, lacks, FIELD_RECORD), .fields = lacks_fields },
	{ FIELD(report, tmp, FIELD_RECORD), .fields = report_room_fields },
	{ FIELD(report, disk, FIELD_RECORD), .fields = report_room_fields },
	{ FIELD(report, terminals, FIELD_RECORD), .fields = report_room_fields },
	{ FIELD_LIST(report, events, event_count, FIELD_RECORD), .fields = limit_event_fields },
	{ FIELD_LIST(report, listed, listed_count, FIELD_RECORD), .fields = report_process_fields },
	{ 0 },
};

static const struct field run_totals_fields[] = {
	{ FIELD(run_totals, wall, FIELD_SIGNED) },
	{ FIELD(run_totals, cpu, FIELD_SIGNED) },
	{ FIELD(run_totals, peak_memory, FIELD_SIGNED) },
	{ FIELD(run_totals, peak_processes, FIELD_SIGNED) },
	{ FIELD(run_totals, ended_for, FIELD_TEXT) },
	{ FIELD(run_totals, killed_by, FIELD_TEXT) },
	{ FIELD(run_totals, passed, FIELD_TEXT) },
	{ FIELD_LIST(run_totals, limits, limit_count, FIELD_TEXT) },
	{ 0 },
};

static const struct field run_event_fields[] = {
	{ FIELD(run_event, pid, FIELD_SIGNED) },
	{ FIELD(run_event, limit, FIELD_TEXT) },
	{ FIELD(run_event, action, FIELD_TEXT) },
	{ FIELD(run_event, path, FIELD_TEXT) },
	{ FIELD(run_event, argument_count, FIELD_UNSIGNED) },
	{ FIELD(run_event, arguments, FIELD_BYTES) },
	{ 0 },
};

static const struct field run_answer_fields[] = {
	{ FIELD(run_answer, budget, FIELD_RECORD), .fields = budget_fields },
	{ FIELD(run_answer, stop, FIELD_BOOLEAN), .essential = true },
	{ 0 },
};

static const struct field restrict_request_fields[] = {
	{ FIELD(restrict_request, budget, FIELD_RECORD), .fields = budget_fields },
	{ FIELD(restrict_request, force, FIELD_BOOLEAN) },
	{ FIELD(restrict_request, reset, FIELD_BOOLEAN) },
	{ FIELD(restrict_request, seconds, FIELD_SIGNED), .essential = true },
	{ FIELD(restrict_request, by, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field stop_request_fields[] = {
	{ FIELD(stop_request, scope, FIELD_UNSIGNED) },
	{ FIELD(stop_request, walls, FIELD_UNSIGNED) },
	{ FIELD(stop_request, dry_run, FIELD_BOOLEAN), .essential = true },
	{ 0 },
};

static const struct field outcome_fields[] = {
	{ FIELD(outcome, logins, FIELD_UNSIGNED) },
	{ FIELD(outcome, processes, FIELD_UNSIGNED) },
	{ FIELD(outcome, whole, FIELD_BOOLEAN) },
	{ FIELD(outcome, reason, FIELD_TEXT) },
	{ FIELD(outcome, terminals, FIELD_UNSIGNED) },
	{ FIELD(outcome, blocked, FIELD_UNSIGNED) },
	{ 0 },
};

static const struct field supervisor_setup_fields[] = {
	{ FIELD(supervisor_setup, release, FIELD_TEXT) },
	{ FIELD(supervisor_setup, dir, FIELD_TEXT) },
	{ FIELD(supervisor_setup, file, FIELD_TEXT) },
	{ FIELD(supervisor_setup, fds, FIELD_FDS) },
	{ FIELD(supervisor_setup, user, FIELD_TEXT) },
	{ FIELD(supervisor_setup, uid, FIELD_UNSIGNED) },
	{ FIELD(supervisor_setup, gid, FIELD_UNSIGNED) },
	{ FIELD(supervisor_setup, limits_brk, FIELD_BOOLEAN) },
	{ FIELD(supervisor_setup, command, FIELD_SIGNED) },
	{ FIELD(supervisor_setup, system_uid, FIELD_UNSIGNED) },
	{ FIELD(supervisor_setup, system_gid, FIELD_UNSIGNED) },
	{ FIELD(supervisor_setup, state_dir, FIELD_TEXT) },
	{ FIELD(supervisor_setup, keeps_history, FIELD_BOOLEAN) },
	{ FIELD(supervisor_setup, has_cpu_burst, FIELD_BOOLEAN) },
	{ 0 },
};

#define MESSAGE(name) { name##_fields, sizeof(struct name) }

static const struct {
	const struct field *fields;
	size_t size;
} messages[WIRE_TYPE_COUNT] = {
	[WIRE_JOIN] = MESSAGE(join),
	[WIRE_WELCOME] = MESSAGE(welcome),
	[WIRE_WALLS] = MESSAGE(built_walls),
	[WIRE_CGROUP] = MESSAGE(cgroup_files),
	[WIRE_CHILD] = MESSAGE(child_event),
	[WIRE_STATUS] = MESSAGE(status_request),
	[WIRE_REPORT] = MESSAGE(report),
	[WIRE_TOTALS] = MESSAGE(run_totals),
	[WIRE_EVENT] = MESSAGE(run_event),
	[WIRE_ANSWER] = MESSAGE(run_answer),
	[WIRE_RESTRICT] = MESSAGE(restrict_request),
	[WIRE_RESUME] = MESSAGE(resume_request),
	[WIRE_STOP] = MESSAGE(stop_request),
	[WIRE_OUTCOME] = MESSAGE(outcome),
	[WIRE_RELOAD] = MESSAGE(reload_request),
	[WIRE_EXTEND] = MESSAGE(extend_request),
	[WIRE_ANNOUNCE] = MESSAGE(announce_request),
	[WIRE_SETUP] = MESSAGE(supervisor_setup),
};
/* clang-format on */

const struct field *messages_fields(enum wire_type type)
{
	return messages[type].fields;
}

size_t messages_size(enum wire_type type)
{
	return messages[type].size;
}
