/*
 * When a rule matches. Hours follow the clock on the wall: an hour that summer time skips does not
 * happen, and one that it repeats happens twice.
 */
#include "lib/spec/schedule.h"

#include <string.h>
#include <strings.h>

#include "lib/spec/units.h"

#define DAY_MINUTES 1440
#define WEEK_MINUTES (7 * DAY_MINUTES)
#define WEEK ((int64_t)WEEK_MINUTES * 60)
/* 1 January 1970 was a Thursday. */
#define FIRST_MONDAY ((int64_t)4 * 86400)
#define LAST_TIME ((int64_t)1 << 40)
#define ALL_DAYS 0x7fU

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

static bool read_mark(const char **text, char mark)
{
	if (**text != mark)
		return false;
	*text = skip_spaces(*text + 1);
	return true;
}

/* -1 if there is no day at *text. */
static int read_day(const char **text)
{
	static const char *const days[] = { "monday", "tuesday",  "wednesday", "thursday",
					    "friday", "saturday", "sunday" };
	size_t length = strcspn(*text, " ,-");

	for (int day = 0; length >= 3 && day < 7; day++) {
		if (strncasecmp(*text, days[day], length) == 0) {
			*text = skip_spaces(*text + length);
			return day;
		}
	}
	return -1;
}

/* A bit for each day; 0 if they are garbled. */
static unsigned int read_days(const char **text)
{
	unsigned int days = 0;

	do {
		int day = read_day(text), last = read_mark(text, '-') ? read_day(text) : day;

		if (day < 0 || last < 0)
			return 0;
		for (days |= 1U << last; day != last; day = (day + 1) % 7)
			days |= 1U << day;
	} while (read_mark(text, ','));
	return days;
}

static bool read_clock(const char **text, uint32_t *minutes)
{
	size_t digits = strspn(*text, "0123456789");
	const char *colon = *text + digits;

	if (digits < 1 || digits > 2 || *colon != ':' || strspn(colon + 1, "0123456789") != 2 ||
	    colon[1] > '5')
		return false;
	*minutes = (uint32_t)(strtoul(*text, NULL, 10) * 60 + strtoul(colon + 1, NULL, 10));
	*text = skip_spaces(colon + 3);
	return *minutes <= DAY_MINUTES;
}

int schedule_add_hours(struct schedule *schedule, const char *text, struct error *err)
{
	const char *rest = skip_spaces(text);
	unsigned int days = *rest >= '0' && *rest <= '9' ? ALL_DAYS : read_days(&rest);
	uint32_t start = 0, end = DAY_MINUTES;

	if (!days ||
	    (*rest &&
	     !(read_clock(&rest, &start) && read_mark(&rest, '-') && read_clock(&rest, &end))) ||
	    *rest || start == DAY_MINUTES)
		return fail(err,
			    "\"%.64s\" is not like \"Mon-Fri 08:00-18:00\", \"Sat,Sun\" or "
			    "\"22:00-06:00\"",
			    text);
	if (start == end)
		return fail(err, "\"%.64s\" is ambiguous; a whole day is 00:00-24:00", text);
	if (end < start)
		end += DAY_MINUTES;
	for (uint32_t day = 0; day < 7; day++) {
		if (!(days & 1U << day))
			continue;
		if (schedule->span_count == SCHEDULE_MAX_SPANS)
			return fail(err, "more than %d spans in a week", SCHEDULE_MAX_SPANS);
		schedule->spans[schedule->span_count++] =
			(struct week_span){ (uint16_t)(day * DAY_MINUTES + start),
					    (uint16_t)(day * DAY_MINUTES + end) };
	}
	return 0;
}

bool schedule_is_sound(const struct schedule *schedule)
{
	return schedule->span_count <= SCHEDULE_MAX_SPANS && schedule->from >= 0 &&
	       schedule->from <= LAST_TIME && schedule->until >= 0 && schedule->until <= LAST_TIME;
}

static int64_t offset_at(int64_t when)
{
	struct tm local;

	return units_local_time(when, &local) ? local.tm_gmtoff : 0;
}

static int64_t within_week(int64_t seconds)
{
	return (seconds % WEEK + WEEK) % WEEK;
}

static bool hours_cover(const struct schedule *schedule, int64_t when)
{
	int64_t clock = schedule->span_count ? when + offset_at(when) - FIRST_MONDAY : 0;

	for (size_t i = 0; i < schedule->span_count; i++) {
		struct week_span span = schedule->spans[i];

		if (within_week(clock - span.start * (int64_t)60) <
		    (span.end - span.start) * (int64_t)60)
			return true;
	}
	return schedule->span_count == 0;
}

/* The nearest second that lies past the edge of a span, or past a change of the clocks. */
static int64_t step(const struct schedule *schedule, int64_t when, int direction)
{
	int64_t offset = offset_at(when), clock = when + offset - FIRST_MONDAY, near = 0,
		far = WEEK;

	for (size_t i = 0; i < 2 * (size_t)schedule->span_count; i++) {
		struct week_span span = schedule->spans[i / 2];
		int64_t edge = (i % 2 ? span.end : span.start) * (int64_t)60;

		far = MIN(far, within_week(direction > 0 ? edge - clock - 1 : clock - edge) + 1);
	}
	if (offset_at(when + direction * far) == offset)
		return when + direction * far;
	while (far - near > 1) {
		int64_t middle = (near + far) / 2;

		*(offset_at(when + direction * middle) == offset ? &near : &far) = middle;
	}
	return when + direction * far;
}

/* The nearest second for which the hours answer otherwise; 0 if they cover the whole week. */
static int64_t hours_edge(const struct schedule *schedule, int64_t when, int direction)
{
	bool covered = hours_cover(schedule, when);

	/* A span may fall wholly in a skipped hour, and so miss a week. */
	for (int64_t at = when; schedule->span_count && llabs(at - when) < 3 * WEEK;) {
		at = step(schedule, at, direction);
		if (hours_cover(schedule, at) != covered)
			return at;
	}
	return 0;
}

bool schedule_covers(const struct schedule *schedule, int64_t when)
{
	return when >= schedule->from && !schedule_has_ended(schedule, when) &&
	       hours_cover(schedule, when);
}

int64_t schedule_next(const struct schedule *schedule, int64_t when)
{
	int64_t start = MAX(when, schedule->from), edge;

	if (schedule_has_ended(schedule, start))
		return 0;
	if (start > when && hours_cover(schedule, start))
		return start;
	edge = hours_edge(schedule, start, 1);
	if (edge && !schedule_has_ended(schedule, edge))
		return edge;
	return schedule_covers(schedule, when) ? schedule->until : 0;
}

int64_t schedule_since(const struct schedule *schedule, int64_t when)
{
	int64_t before = hours_edge(schedule, when, -1);

	return MAX(schedule->from, before ? before + 1 : 0);
}
