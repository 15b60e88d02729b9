/* Letting something happen in a burst, and from then on at a steady rate. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/util.h"

/* All zeros to begin with. */
struct rate {
	int64_t full_at; /* when a whole burst is allowed again */
	int64_t denied;	 /* since the last one that was allowed */
};

struct rate_limit {
	int64_t burst, interval;
};

/* Of the records of refused logins. */
#define REFUSAL_RATE ((struct rate_limit){ 50, 10 * SECOND })

/* *denied is how many were denied in a row before this one. */
static inline bool rate_allows(struct rate *rate, struct rate_limit limit, int64_t *denied)
{
	int64_t now = clock_now();
	bool allowed;

	/* A time that is too far ahead was stored before a reboot. */
	if (rate->full_at < now || rate->full_at - now > limit.burst * limit.interval)
		rate->full_at = now;
	allowed = rate->full_at - now <= (limit.burst - 1) * limit.interval;
	*denied = rate->denied;
	rate->denied = allowed ? 0 : rate->denied + 1;
	rate->full_at += allowed ? limit.interval : 0;
	return allowed;
}
