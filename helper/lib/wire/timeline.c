/* A timeline: its form on the wire, and what it says of a moment. */
#include "lib/wire/timeline.h"

#include <string.h>

#include "lib/base/array.h"
#include "lib/wire/protocol.h"

/* clang-format off */
static const struct field schedule_fields[] = {
	{ FIELD(schedule, from, FIELD_SIGNED) },
	{ FIELD(schedule, until, FIELD_SIGNED) },
	{ FIELD_LIST(schedule, spans, span_count, FIELD_ARRAY) },
	{ 0 },
};

static const struct field timed_rule_fields[] = {
	{ FIELD(timed_rule, when, FIELD_RECORD), .fields = schedule_fields },
	{ FIELD(timed_rule, ends_earlier_work, FIELD_BOOLEAN) },
	{ 0 },
};

static const struct field phase_fields[] = {
	{ FIELD(phase, rules, FIELD_UNSIGNED) },
	{ FIELD(phase, final, FIELD_BOOLEAN) },
	{ FIELD(phase, terms, FIELD_RECORD), .fields = terms_fields },
	{ FIELD_LIST(phase, managers, manager_count, FIELD_ARRAY) },
	{ 0 },
};

static const struct field timeline_fields[] = {
	{ FIELD_LIST(timeline, rules, rule_count, FIELD_RECORD), .fields = timed_rule_fields },
	{ FIELD_LIST(timeline, phases, phase_count, FIELD_RECORD), .fields = phase_fields },
	{ 0 },
};
/* clang-format on */

int timeline_pack(struct timeline *timeline, uint8_t bytes[TIMELINE_MAX_SIZE], uint32_t *size,
		  struct error *err)
{
	*size = 0;
	if (!timeline)
		return 0;
	for (; timeline->phase_count > 0; timeline->phase_count--) {
		struct message message = { 0 };
		int result = fields_encode(timeline_fields, timeline, &message);
		AUTO_FREE void *encoded = message.data;

		if (result < 0 && errno != EMSGSIZE)
			return fail_memory(err);
		if (result == 0 && message.size <= TIMELINE_MAX_SIZE) {
			memcpy(bytes, encoded, message.size);
			*size = (uint32_t)message.size;
			return 0;
		}
	}
	return fail(err, "the account's rules have too many `hours`; merge some of them");
}

struct timeline *timeline_unpack(const void *bytes, size_t size, struct error *err)
{
	struct message message = { .data = (void *)bytes, .size = size };
	AUTO_FREE struct timeline *timeline = malloc(sizeof(*timeline));

	if (!timeline) {
		(void)fail_memory(err);
		return NULL;
	}
	if (fields_decode(timeline_fields, &message, timeline, FIELDS_TO_OBEY, err) < 0) {
		if (err->errnum == EOPNOTSUPP)
			error_format(err, 0, PROTOCOL_TOO_OLD, err->text);
		return NULL;
	}
	for (size_t i = 0; i < timeline->phase_count; i++)
		if (terms_check(&timeline->phases[i].terms, err) < 0)
			return NULL;
	for (size_t i = 0; i < timeline->rule_count; i++)
		if (!schedule_is_sound(&timeline->rules[i].when))
			timeline->phase_count = 0;
	if (timeline->phase_count > 0)
		return take_ptr(timeline);
	error_format(err, 0, "the timeline is garbled");
	return NULL;
}

uint32_t timeline_rules_at(const struct timeline *timeline, int64_t when)
{
	uint32_t rules = 0;

	for (size_t i = 0; timeline && i < timeline->rule_count; i++)
		rules |= (uint32_t)schedule_covers(&timeline->rules[i].when, when) << i;
	return rules;
}

const struct phase *timeline_phase(const struct timeline *timeline, uint32_t rules)
{
	for (size_t i = 0; timeline && i < timeline->phase_count; i++)
		if (timeline->phases[i].rules == rules)
			return &timeline->phases[i];
	return NULL;
}

int64_t timeline_next(const struct timeline *timeline, int64_t when)
{
	int64_t first = 0;

	for (size_t i = 0; timeline && i < timeline->rule_count; i++) {
		int64_t next = schedule_next(&timeline->rules[i].when, when);

		if (next && (!first || next < first))
			first = next;
	}
	return first;
}

uint32_t timeline_finals(const struct timeline *timeline, uint32_t rules)
{
	uint32_t finals = 0;

	for (size_t i = 0; timeline && i < timeline->rule_count; i++)
		finals |= (uint32_t)timeline->rules[i].ends_earlier_work << i;
	return rules & finals;
}

int64_t timeline_final_since(const struct timeline *timeline, int64_t when)
{
	int64_t since = 0;

	for (size_t i = 0; timeline && i < timeline->rule_count; i++) {
		const struct timed_rule *rule = &timeline->rules[i];

		if (rule->ends_earlier_work && schedule_covers(&rule->when, when))
			since = MAX(since, schedule_since(&rule->when, when));
	}
	return since;
}

int64_t timeline_next_final(const struct timeline *timeline, int64_t when)
{
	int64_t first = 0;

	for (size_t i = 0; timeline && i < timeline->rule_count; i++) {
		const struct schedule *schedule = &timeline->rules[i].when;
		int64_t next =
			timeline->rules[i].ends_earlier_work ? schedule_next(schedule, when) : 0;

		if (next && schedule_covers(schedule, when))
			next = schedule_next(schedule, next);
		if (next && (!first || next < first))
			first = next;
	}
	return first;
}

bool phase_has_manager(const struct phase *phase, uid_t uid)
{
	for (size_t i = 0; phase && i < phase->manager_count; i++)
		if (phase->managers[i] == uid)
			return true;
	return false;
}
