/* From a specification to the terms that a supervisor keeps. */
#include <string.h>

#include "lib/protocol/protocol.h"
#include "lib/spec/value.h"

#define FNV_START 0xcbf29ce484222325U
#define FNV_PRIME 0x100000001b3U

bool limit_covers(int64_t a, int64_t b)
{
	return a == SETTING_OFF || (b != SETTING_OFF && a >= b);
}

static int64_t lower(int64_t a, int64_t b)
{
	return limit_covers(a, b) ? b : a;
}

struct budget budget_lower(struct budget a, struct budget b)
{
	return (struct budget){ lower(a.memory, b.memory), lower(a.processes, b.processes),
				lower(a.cpu, b.cpu) };
}

bool terms_is_wall(enum setting_id id)
{
	switch (id) {
	case SET_MAX_MEMORY:
	case SET_MAX_PROCESSES:
	case SET_MAX_CPU:
	case SET_TIMEOUT:
	case SET_IDLE_TIMEOUT:
	case SET_MAX_LIFETIME:
	case SET_IDLE_SPARES_COMMANDS:
	case SET_STOP_GRACE:
	case SET_ON_LOGOUT:
	case SET_MAX_LOGINS:
	case SET_NOT_AFTER:
	case SET_DENY_LOGIN:
	case SET_ON_EXEC:
	case SET_CGROUP:
	case SET_BEST_EFFORT:
	case SET_EXEMPT:
		return false;
	default:
		return true;
	}
}

/* FNV-1a. It tells an administrator's edits apart; nobody hostile chooses the input. */
static uint64_t mix(uint64_t digest, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		digest = (digest ^ ((const unsigned char *)data)[i]) * FNV_PRIME;
	return digest;
}

static bool is_allow_list(enum setting_id id)
{
	return id == SET_FS_READABLE || id == SET_FS_WRITABLE || id == SET_GPU_DEVICES ||
	       id == SET_TCP_CONNECT || id == SET_TCP_BIND;
}

static uint32_t digest_of(const struct spec *spec, enum setting_id id)
{
	const struct setting_value *value = spec_value(spec, id);
	uint64_t digest = mix(FNV_START, &value->number, sizeof(value->number));

	/* An empty allow-list differs from none; a default that is spelt out does not. */
	if (value->given && value->count == 0 && is_allow_list(id))
		digest = mix(digest, "", 1);
	if (value->text)
		digest = mix(digest, value->text, strlen(value->text));
	for (size_t i = 0; value->strings && i < value->count; i++)
		digest = mix(digest, value->strings[i], strlen(value->strings[i]) + 1);
	if (value->numbers)
		digest = mix(digest, value->numbers, value->count * sizeof(value->numbers[0]));
	return (uint32_t)(digest ^ digest >> 32);
}

void terms_wall_digests(struct wall_digests *digests, const struct spec *spec)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		digests->of[id] = terms_is_wall(id) ? digest_of(spec, id) : 0;
}

void terms_from_spec(struct terms *terms, const struct spec *spec)
{
	const struct setting_value *on_exec = spec_value(spec, SET_ON_EXEC);
	struct wall_digests digests;

	memset(terms, 0, sizeof(*terms));
	terms->budget.memory = spec_number(spec, SET_MAX_MEMORY);
	terms->budget.processes = spec_number(spec, SET_MAX_PROCESSES);
	terms->budget.cpu = spec_number(spec, SET_MAX_CPU);
	terms->idle_timeout = spec_number(spec, SET_IDLE_TIMEOUT);
	terms->max_lifetime = spec_number(spec, SET_MAX_LIFETIME);
	terms->stop_grace = spec_number(spec, SET_STOP_GRACE);
	terms->max_logins = spec_number(spec, SET_MAX_LOGINS);
	terms->not_after = spec_number(spec, SET_NOT_AFTER);
	terms->timeout = spec_number(spec, SET_TIMEOUT);
	terms->max_tasks = spec_number(spec, SET_MAX_TASKS);
	terms->private_tmp = spec_number(spec, SET_PRIVATE_TMP);
	terms->enforce = spec_number(spec, SET_ENFORCE) != 0;
	terms->idle_spares_commands = spec_number(spec, SET_IDLE_SPARES_COMMANDS) != 0;
	terms->stop_on_logout = spec_number(spec, SET_ON_LOGOUT) == ON_LOGOUT_STOP;
	terms->on_exec_count = (uint32_t)MIN(on_exec->count, ON_EXEC_MAX);
	for (size_t i = 0; i < terms->on_exec_count; i++)
		terms->on_exec[i] = on_exec->rules[i];
	terms_wall_digests(&digests, spec);
	terms->walls = mix(FNV_START, &digests, sizeof(digests));
}

int terms_check(const struct terms *terms, struct error *err)
{
	const struct {
		enum setting_id id;
		int64_t number;
	} numbers[] = {
		{ SET_MAX_MEMORY, terms->budget.memory },
		{ SET_MAX_PROCESSES, terms->budget.processes },
		{ SET_MAX_CPU, terms->budget.cpu },
		{ SET_IDLE_TIMEOUT, terms->idle_timeout },
		{ SET_MAX_LIFETIME, terms->max_lifetime },
		{ SET_STOP_GRACE, terms->stop_grace },
		{ SET_MAX_LOGINS, terms->max_logins },
		{ SET_NOT_AFTER, terms->not_after },
		{ SET_TIMEOUT, terms->timeout },
		{ SET_MAX_TASKS, terms->max_tasks },
		{ SET_PRIVATE_TMP, terms->private_tmp },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (value_check_number(numbers[i].id, numbers[i].number, err) < 0)
			return fail(err, "%s: %s", setting_name(numbers[i].id), err->text);
	if (terms->on_exec_count > ON_EXEC_MAX)
		return fail(err, "on_exec has too many programs");
	for (const struct on_exec_rule *rule = terms->on_exec;
	     rule < terms->on_exec + terms->on_exec_count; rule++) {
		if (!memchr(rule->program, '\0', sizeof(rule->program)))
			return fail(err, "on_exec: a program's path is too long");
		if (on_exec_check(rule, err) < 0)
			return -1;
	}
	return 0;
}
