/*
 * What the policy asks of one account as time passes, for a supervisor, which reads no policy and
 * looks up no names: when each of the account's timed rules holds, and the terms and managers for
 * each set of them that holds together. Times are Unix times.
 */
#pragma once

#include "lib/spec/schedule.h"
#include "lib/spec/uids.h"
#include "lib/wire/protocol.h"

#define TIMELINE_MAX_RULES 32
#define TIMELINE_MAX_PHASES 48

struct timed_rule {
	struct schedule when;
	uint8_t ends_earlier_work; /* it is final, and has a start */
};

struct phase {
	uint32_t rules; /* a bit for each rule that holds */
	uint8_t final;	/* a final rule holds, whether or not it is among those */
	struct terms terms;
	uint32_t manager_count;
	uid_t managers[MANAGERS_MAX];
};

/* The first phase is that of the moment for which it was made. */
struct timeline {
	uint32_t rule_count, phase_count;
	struct timed_rule rules[TIMELINE_MAX_RULES];
	struct phase phases[TIMELINE_MAX_PHASES];
};

/* Writes its fields for a request, and drops the last phases if they do not fit. It may be NULL. */
MUST_CHECK int timeline_pack(struct timeline *timeline, uint8_t bytes[TIMELINE_MAX_SIZE],
			     uint32_t *size, struct error *err);

/* Trusts nothing. The caller frees the result. */
struct timeline *timeline_unpack(const void *bytes, size_t size, struct error *err);

/* These take NULL for an account that has no timeline. */

uint32_t timeline_rules_at(const struct timeline *timeline, int64_t when);

/* NULL if that set of rules was left out. */
const struct phase *timeline_phase(const struct timeline *timeline, uint32_t rules);

/* The first moment after `when` at which a rule starts or ends; 0 if there is none. */
int64_t timeline_next(const struct timeline *timeline, int64_t when);

/* Those of the rules that end earlier work. */
uint32_t timeline_finals(const struct timeline *timeline, uint32_t rules);

/* When the last of those that hold at `when` started; 0 if none holds. */
int64_t timeline_final_since(const struct timeline *timeline, int64_t when);

/* When one of those next starts; 0 if none will. */
int64_t timeline_next_final(const struct timeline *timeline, int64_t when);

bool phase_has_manager(const struct phase *phase, uid_t uid);
