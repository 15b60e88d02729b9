/* Today's messages in the first release's form, and back. */
#include "lib/protocol/v1.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/protocol/messages.h"
#include "lib/protocol/v1_layout.h"
#include "lib/spec/table.h"

#define PEER "the supervisor"
/* The source may lack its NUL. */
#define COPY_TEXT(to, from) text_format(to, sizeof(to), "%.*s", (int)sizeof(from) - 1, from)

_Static_assert(SET_COUNT_V1 == V1_SETTINGS, "a setting was added before the end of the list");

static const struct {
	enum setting_id id;
	size_t offset;
} numbers[] = {
	{ SET_MAX_MEMORY, offsetof(struct v1_terms, budget.memory) },
	{ SET_MAX_PROCESSES, offsetof(struct v1_terms, budget.processes) },
	{ SET_MAX_CPU, offsetof(struct v1_terms, budget.cpu) },
	{ SET_IDLE_TIMEOUT, offsetof(struct v1_terms, idle_timeout) },
	{ SET_MAX_LIFETIME, offsetof(struct v1_terms, max_lifetime) },
	{ SET_STOP_GRACE, offsetof(struct v1_terms, stop_grace) },
	{ SET_MAX_LOGINS, offsetof(struct v1_terms, max_logins) },
	{ SET_NOT_AFTER, offsetof(struct v1_terms, not_after) },
	{ SET_TIMEOUT, offsetof(struct v1_terms, timeout) },
	{ SET_MAX_TASKS, offsetof(struct v1_terms, max_tasks) },
	{ SET_PRIVATE_TMP, offsetof(struct v1_terms, private_tmp) },
};

static int put_terms(struct v1_terms *old, const struct terms *terms, struct error *err)
{
	for (enum setting_id id = V1_SETTINGS; id < SET_COUNT; id++)
		if (terms->of[id] != setting_info(id)->initial)
			return fail(err, PROTOCOL_TOO_OLD, setting_name(id));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		memcpy((char *)old + numbers[i].offset, &terms->of[numbers[i].id], sizeof(int64_t));
	old->walls = terms->walls;
	old->enforce = terms->of[SET_ENFORCE] != 0;
	old->idle_spares_commands = terms->of[SET_IDLE_SPARES_COMMANDS] != 0;
	old->stop_on_logout = terms->of[SET_ON_LOGOUT] == ON_LOGOUT_STOP;
	old->on_exec_count = terms->on_exec_count;
	for (size_t i = 0; i < MIN(terms->on_exec_count, ARRAY_SIZE(old->on_exec)); i++) {
		const struct on_exec_rule *rule = &terms->on_exec[i];

		COPY_TEXT(old->on_exec[i].program, rule->program);
		old->on_exec[i].budget =
			(struct v1_budget){ rule->max_memory, rule->max_processes, rule->max_cpu };
	}
	return 0;
}

static int put_join(struct v1_join *old, const struct join *join, struct error *err)
{
	memcpy(old->digests, join->digests.of, sizeof(old->digests));
	COPY_TEXT(old->service, join->session.service);
	old->batch = join->session.batch;
	old->silent = join->session.silent;
	old->traps = join->traps;
	return put_terms(&old->terms, &join->terms, err);
}

static int put_walls(struct v1_walls *old, const struct built_walls *walls, struct message *message,
		     struct error *err)
{
	/* It has no use for SHARED_TMP, which each login can open anew. */
	for (size_t i = V1_SHARED_FDS; i < SHARED_MAX_FDS; i++)
		if (walls->shared.fds[i] >= 0 && i != SHARED_TMP)
			return fail(err, PROTOCOL_TOO_OLD, "these walls");
	memcpy(old->shared.fds, walls->shared.fds, sizeof(old->shared.fds));
	memcpy(old->shared.data, walls->shared.data, sizeof(old->shared.data));
	old->traps = walls->view.traps;
	old->num_cpus = walls->view.num_cpus;
	old->pinned = walls->pinned;
	memcpy(old->cores, &walls->cores, sizeof(old->cores));
	wire_pack_fds(message, old->shared.fds, V1_SHARED_FDS);
	return 0;
}

union v1_request {
	struct v1_join join;
	struct v1_terms terms;
	struct v1_walls walls;
	struct v1_restrict narrowing;
	struct v1_stop stop;
	uint8_t with_processes;
};

static int put_request(union v1_request *old, const void *request, struct message *message,
		       struct error *err)
{
	const struct restrict_request *narrowing = request;
	const struct stop_request *stop = request;

	switch (message->type) {
	case WIRE_JOIN:
		message->size = sizeof(old->join);
		return put_join(&old->join, request, err);
	case WIRE_RELOAD:
		message->size = sizeof(old->terms);
		return put_terms(&old->terms, request, err);
	case WIRE_WALLS:
		message->size = sizeof(old->walls);
		return put_walls(&old->walls, request, message, err);
	case WIRE_STATUS:
		message->size = sizeof(old->with_processes);
		old->with_processes = ((const struct status_request *)request)->with_processes;
		return 0;
	case WIRE_RESTRICT:
		message->size = sizeof(old->narrowing);
		old->narrowing.budget =
			(struct v1_budget){ narrowing->budget.memory, narrowing->budget.processes,
					    narrowing->budget.cpu };
		old->narrowing.force = narrowing->force;
		old->narrowing.reset = narrowing->reset;
		return 0;
	case WIRE_STOP:
		message->size = sizeof(old->stop);
		old->stop.scope = stop->scope;
		old->stop.walls = stop->walls;
		return 0;
	default:
		return message->type <= WIRE_OUTCOME ? 0
						     : fail(err, PROTOCOL_TOO_OLD, "this request");
	}
}

int v1_send(int socket, enum wire_type type, const void *request, int64_t deadline,
	    struct error *err)
{
	/* No field that the release has is marked so. */
	const char *unknown = fields_find_essential(messages_fields(type), request);
	union v1_request old;
	struct message message = { .type = type, .data = &old };

	memset(&old, 0, sizeof(old));
	if (put_request(&old, request, &message, err) < 0)
		return -1;
	if (unknown)
		return fail(err, PROTOCOL_TOO_OLD, unknown);
	return message_send(socket, &message, deadline) < 0
		       ? fail_errno(err, "cannot write to " PEER)
		       : 0;
}

static void get_terms(struct terms *terms, const struct v1_terms *old)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		terms->of[id] = setting_info(id)->initial;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		memcpy(&terms->of[numbers[i].id], (const char *)old + numbers[i].offset,
		       sizeof(int64_t));
	terms->walls = old->walls;
	terms->of[SET_ENFORCE] = old->enforce != 0;
	terms->of[SET_IDLE_SPARES_COMMANDS] = old->idle_spares_commands != 0;
	terms->of[SET_ON_LOGOUT] = old->stop_on_logout ? ON_LOGOUT_STOP : ON_LOGOUT_KEEP;
	terms->of[SET_ON_EXEC] = terms->on_exec_count = old->on_exec_count;
	for (size_t i = 0; i < old->on_exec_count; i++) {
		const struct v1_budget *budget = &old->on_exec[i].budget;

		terms->on_exec[i] =
			(struct on_exec_rule){ "", budget->memory, budget->processes, budget->cpu };
		COPY_TEXT(terms->on_exec[i].program, old->on_exec[i].program);
	}
}

static void get_lists(struct report *report, const struct v1_report *old)
{
	for (const struct v1_event *from = old->events; from < old->events + old->event_count;
	     from++) {
		struct limit_event *to = &report->events[report->event_count++];

		*to = (struct limit_event){ .time = from->time,
					    .count = from->count,
					    .setting = from->setting,
					    .pid = from->pid };
		COPY_TEXT(to->command, from->command);
		COPY_TEXT(to->action, from->action);
		COPY_TEXT(to->text, from->text);
	}
	for (const struct v1_process *from = old->listed; from < old->listed + old->listed_count;
	     from++) {
		struct report_process *to = &report->listed[report->listed_count++];

		*to = (struct report_process){ .pid = from->pid,
					       .login = from->login,
					       .stale = from->stale != 0,
					       .memory = from->memory,
					       .cpu = from->cpu };
		COPY_TEXT(to->command, from->command);
	}
}

static bool get_report(struct report *report, const struct v1_report *old, size_t size)
{
	const size_t fixed = offsetof(struct v1_report, listed);

	if (size < fixed || old->listed_count > ARRAY_SIZE(old->listed) ||
	    size != fixed + old->listed_count * sizeof(old->listed[0]) ||
	    old->event_count > ARRAY_SIZE(old->events) ||
	    old->terms.on_exec_count > ARRAY_SIZE(old->terms.on_exec))
		return false;
	*report = (struct report){
		.uid = old->uid,
		.sandbox = old->sandbox,
		.state = old->state,
		.supervisor_pid = old->supervisor_pid,
		.started = old->started,
		.idle = old->idle,
		.in_flight = old->in_flight != 0,
		.has_cgroup = old->has_cgroup != 0,
		.logins = old->logins,
		.processes = old->processes,
		.stale_processes = old->stale_processes,
		.peak_processes = old->peak_processes,
		.memory = old->memory,
		.peak_memory = old->peak_memory,
		.cpu = old->cpu,
		.bytes_read = old->bytes_read,
		.bytes_written = old->bytes_written,
		.budget = { old->budget.memory, old->budget.processes, old->budget.cpu },
		.counts_forks = old->counts_forks != 0,
	};
	COPY_TEXT(report->name, old->name);
	COPY_TEXT(report->user, old->user);
	memcpy(report->digests.of, old->digests, sizeof(old->digests));
	get_terms(&report->terms, &old->terms);
	get_lists(report, old);
	return true;
}

static bool get_welcome(struct welcome *welcome, struct v1_welcome *old, struct message *message)
{
	if (message->size != sizeof(*old) ||
	    wire_unpack_fds(message, old->shared.fds, V1_SHARED_FDS) < 0)
		return false;
	*welcome = (struct welcome){ .tag = { old->sandbox, old->login },
				     .supervisor = old->supervisor,
				     .keeper = old->keeper,
				     .supervisor_uid = old->supervisor_uid,
				     .has_cgroup = old->has_cgroup != 0 };
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		welcome->shared.fds[i] = i < V1_SHARED_FDS ? old->shared.fds[i] : -1;
	memcpy(welcome->shared.data, old->shared.data, sizeof(old->shared.data));
	return true;
}

static bool get_outcome(struct outcome *outcome, const struct v1_outcome *old, size_t size)
{
	if (size != sizeof(*old))
		return false;
	*outcome = (struct outcome){ .logins = old->logins,
				     .processes = old->processes,
				     .whole = old->whole != 0 };
	COPY_TEXT(outcome->reason, old->reason);
	return true;
}

int v1_expect(int socket, enum wire_type type, void *answer, int64_t deadline, struct error *err)
{
	AUTO_FREE void *old = malloc(sizeof(struct v1_report));
	struct message message = { .data = old,
				   .size = sizeof(struct v1_report),
				   .refuse_fds = type != WIRE_WELCOME };
	bool whole;

	if (!old)
		return fail_errno(err, "cannot read the answer of " PEER);
	if (wire_expect(socket, type, &message, PEER, deadline, err) < 0)
		return -1;
	whole = type == WIRE_REPORT    ? get_report(answer, old, message.size)
		: type == WIRE_WELCOME ? get_welcome(answer, old, &message)
		: type == WIRE_OUTCOME ? get_outcome(answer, old, message.size)
				       : message.size == 0;
	message_close_fds(&message);
	return whole ? 0 : fail(err, PEER "'s answer is garbled");
}
