/* When a rule matches: from, until and hours. Times are Unix times. */
#pragma once

#include "lib/base/error.h"

#define SCHEDULE_MAX_SPANS 64

/* Minutes since Monday 00:00 on the host's clock. One that passes Sunday ends beyond a week. */
struct week_span {
	uint16_t start, end;
};

/* All zero: always. */
struct schedule {
	int64_t from, until; /* 0: not given. `until` is the first moment without the rule */
	uint32_t span_count;
	struct week_span spans[SCHEDULE_MAX_SPANS];
};

/* Adds "Mon-Fri 08:00-18:00", "Sat,Sun" or "22:00-06:00". */
MUST_CHECK int schedule_add_hours(struct schedule *schedule, const char *text, struct error *err);

/* One that comes from another process has to pass this before it is used. */
bool schedule_is_sound(const struct schedule *schedule);

bool schedule_covers(const struct schedule *schedule, int64_t when);

/* The first moment after `when` at which schedule_covers() answers otherwise; 0 if none. */
int64_t schedule_next(const struct schedule *schedule, int64_t when);

/* The start of the stretch that covers `when`; 0 if it has none. */
int64_t schedule_since(const struct schedule *schedule, int64_t when);

static inline bool schedule_has_ended(const struct schedule *schedule, int64_t when)
{
	return schedule->until && schedule->until <= when;
}
