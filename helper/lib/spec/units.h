/* The spellings of numbers, sizes, durations and times. Bounds are the caller's business. */
#pragma once

#include <time.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

MUST_CHECK int units_integer(const char *text, int64_t *number, struct error *err);
MUST_CHECK int units_percent(const char *text, int64_t *percent, struct error *err);
MUST_CHECK int units_size(const char *text, int64_t *bytes, struct error *err);

/* A size, or a percentage of the host's memory. */
MUST_CHECK int units_memory(const char *text, int64_t *bytes, struct error *err);

/* A duration: in seconds for a span between dates, and in nanoseconds for a setting. */
MUST_CHECK int units_duration(const char *text, int64_t *seconds, struct error *err);
MUST_CHECK int units_nanoseconds(const char *text, bool fractions, int64_t *duration,
				 struct error *err);

/* These use the host's time zone, whatever TZ says: under su, TZ is the confined user's. */
MUST_CHECK int units_time(const char *text, int64_t *unix_time, struct error *err);
struct short_text units_time_text(int64_t unix_time);
bool units_local_time(int64_t unix_time, struct tm *local);

/* units_time(), but a time that the clocks show twice has to have its offset. */
MUST_CHECK int units_one_time(const char *text, int64_t *unix_time, struct error *err);
