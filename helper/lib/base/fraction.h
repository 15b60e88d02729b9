/*
 * Durations with a fraction of a second. A setting's number is always whole seconds, rounded up;
 * where that is not the whole truth, the milliseconds stand beside it, and are otherwise 0.
 */
#pragma once

#include <sys/time.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

/* 1m30.5s. `seconds` counts if `milliseconds` is 0. */
struct short_text fraction_text(int64_t seconds, int64_t milliseconds);

/* As clock_after(). */
static inline int64_t clock_after_exact(int64_t start, int64_t seconds, int64_t milliseconds)
{
	int64_t whole = clock_after(start, seconds);

	return whole != NEVER && milliseconds > 0 && milliseconds / 1000 < seconds
		       ? start + milliseconds * MSEC
		       : whole;
}

static inline int64_t clock_of_timeval(struct timeval time)
{
	return time.tv_sec * SECOND + (int64_t)time.tv_usec * 1000;
}
