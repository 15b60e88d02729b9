/* From a specification to the terms that a supervisor keeps. */
#include <string.h>

#include "lib/base/checksum.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"
#include "lib/wire/protocol.h"

/* A setting after these counts only while it is in use, so that adding one changes no digest. */
#define ALWAYS_DIGESTED (SET_EXEMPT + 1)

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

static uint32_t digest_of(enum setting_id id, const struct setting_value *value)
{
	int64_t number = value_external(id, value->number);
	uint64_t digest = checksum_add(CHECKSUM_START, &number, sizeof(number));

	/* An empty allow-list differs from none; a default that is spelt out does not. */
	if (value->given && value->count == 0 && setting_has(id, ALLOW_LIST))
		digest = checksum_add(digest, "", 1);
	if (value->text)
		digest = checksum_add(digest, value->text, strlen(value->text));
	for (size_t i = 0; value->strings && i < value->count; i++)
		digest = checksum_add(digest, value->strings[i], strlen(value->strings[i]) + 1);
	if (value->numbers)
		digest = checksum_add(digest, value->numbers,
				      value->count * sizeof(value->numbers[0]));
	return (uint32_t)(digest ^ digest >> 32);
}

void terms_wall_digests(struct wall_digests *digests, const struct spec *spec)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		struct setting_value unused = value_default(id);

		digests->of[id] =
			setting_has(id, NO_WALL) ? 0 : digest_of(id, spec_value(spec, id));
		if (id >= ALWAYS_DIGESTED && digests->of[id] == digest_of(id, &unused))
			digests->of[id] = 0;
	}
}

/* Every release must get the same figure from one policy, or an upgrade would make logins stale. */
static uint64_t digest_of_walls(const struct spec *spec)
{
	struct wall_digests digests;
	uint64_t digest;

	terms_wall_digests(&digests, spec);
	digest = checksum_add(CHECKSUM_START, digests.of, ALWAYS_DIGESTED * sizeof(digests.of[0]));
	for (uint32_t id = ALWAYS_DIGESTED; id < SET_COUNT; id++)
		if (digests.of[id])
			digest = checksum_add(checksum_add(digest, &id, sizeof(id)),
					      &digests.of[id], sizeof(digests.of[id]));
	return digest;
}

static int64_t number_of(enum setting_id id, const struct setting_value *value)
{
	if (!setting_has(id, SUPERVISED))
		return setting_info(id)->initial;
	if (setting_is_list(id))
		return (int64_t)value->count;
	return value->text ? 1 : value->number;
}

void terms_from_spec(struct terms *terms, const struct spec *spec)
{
	const struct setting_value *on_exec = spec_value(spec, SET_ON_EXEC);

	memset(terms, 0, sizeof(*terms));
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		terms->of[id] = number_of(id, spec_value(spec, id));
	terms->on_exec_count = (uint32_t)MIN(on_exec->count, ON_EXEC_MAX);
	for (size_t i = 0; i < terms->on_exec_count; i++)
		terms->on_exec[i] = on_exec->rules[i];
	terms->walls = digest_of_walls(spec);
	terms->deny_login = spec_value(spec, SET_DENY_LOGIN)->text != NULL;
}

int terms_check(const struct terms *terms, struct error *err)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (setting_has(id, SUPERVISED) && setting_info(id)->type < TYPE_PATH &&
		    value_check_number(id, terms->of[id], err) < 0)
			return fail(err, "%s: %s", setting_name(id), err->text);
	for (size_t i = 0; i < terms->on_exec_count; i++)
		if (on_exec_check(&terms->on_exec[i], err) < 0)
			return -1;
	return 0;
}
