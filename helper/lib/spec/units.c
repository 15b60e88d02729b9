/*
 * The spellings of numbers, sizes, durations and times. Digits are read here and not by strtod(),
 * which follows the locale of whichever program loaded the module.
 */
#include "lib/spec/units.h"

#include <string.h>
#include <sys/sysinfo.h>

#include "lib/base/clock.h"

#define MAX_DECIMALS 9

struct unit {
	int64_t factor;
	const char *spellings; /* each between spaces */
};

static const struct unit size_units[] = {
	{ 1, "  b byte bytes " },
	{ KIB, " k kb ki kib " },
	{ MIB, " m mb mi mib " },
	{ GIB, " g gb gi gib " },
	{ KIB * GIB, " t tb ti tib " },
	{ MIB * GIB, " p pb pi pib " },
	{ 0, NULL },
};

static const struct unit duration_units[] = {
	{ 1, " ms msec millisecond milliseconds " }, /* only where fractions are allowed */
	{ 1000, " s sec secs second seconds " },
	{ 60000, " m min mins minute minutes " },
	{ 3600000, " h hr hrs hour hours " },
	{ 86400000, " d day days " },
	{ 604800000, " w week weeks " },
	{ 0, NULL },
};

enum reading {
	READ_EXACT,
	READ_ROUNDED,
	READ_GARBLED,
	READ_TOO_LARGE
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

static bool add_digits(const char *digits, size_t count, int64_t *number)
{
	for (size_t i = 0; i < count; i++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, digits[i] - '0', number))
			return false;
	return true;
}

/* The factor of the word at *text, or 0. */
static int64_t read_unit(const char **text, const struct unit *units)
{
	size_t length = strspn(*text, LETTERS);
	char word[16] = " ";

	if (length > sizeof(word) - 3)
		return 0;
	for (size_t i = 0; i < length; i++)
		word[i + 1] = (char)((*text)[i] | 0x20);
	word[length + 1] = ' ';
	*text = skip_blanks(*text + length);
	while (units->factor && !strstr(units->spellings, word))
		units++;
	return units->factor;
}

/* Reads "1.5 G", and moves *text past it. */
static enum reading read_quantity(const char **text, const struct unit *units, int64_t *number)
{
	const char *whole = skip_blanks(*text), *point = whole + strspn(whole, DIGITS);
	size_t decimals = *point == '.' ? strspn(point + 1, DIGITS) : 0;
	int64_t factor, fraction = 0, scale = 1, part;

	*text = skip_blanks(point + (decimals ? decimals + 1 : 0));
	factor = read_unit(text, units);
	if (!factor || (point == whole && !decimals) || decimals > MAX_DECIMALS)
		return READ_GARBLED;
	for (size_t i = 1; i <= decimals; i++) {
		fraction = fraction * 10 + (point[i] - '0');
		scale *= 10;
	}
	/* factor * fraction / scale, in two halves that cannot overflow. */
	part = factor / scale * fraction + factor % scale * fraction / scale;
	*number = 0;
	if (!add_digits(whole, (size_t)(point - whole), number) ||
	    __builtin_mul_overflow(*number, factor, number) ||
	    __builtin_add_overflow(*number, part, number))
		return READ_TOO_LARGE;
	return factor % scale * fraction % scale ? READ_ROUNDED : READ_EXACT;
}

static int too_large(const char *text, struct error *err)
{
	return fail(err, "%.64s is too large", text);
}

static int read_integer(const char *text, const char *suffix, int64_t *number, struct error *err)
{
	const char *sign = skip_blanks(text), *digits = sign + (*sign == '-' || *sign == '+');
	size_t count = strspn(digits, DIGITS);
	const char *rest = skip_blanks(digits + count);

	if (count == 0 || (*rest && strcmp(rest, suffix) != 0))
		return fail(err, "\"%.64s\" is not a whole number", text);
	*number = 0;
	if (!add_digits(digits, count, number))
		return too_large(text, err);
	if (*sign == '-')
		*number = -*number;
	return 0;
}

int units_integer(const char *text, int64_t *number, struct error *err)
{
	return read_integer(text, "", number, err);
}

int units_percent(const char *text, int64_t *percent, struct error *err)
{
	if (read_integer(text, "%", percent, err) < 0)
		return fail(err, "%s; 50 is half of one core, and 200 is two", err->text);
	return 0;
}

int units_size(const char *text, int64_t *bytes, struct error *err)
{
	const char *rest = text;
	enum reading reading = read_quantity(&rest, size_units, bytes);

	if (reading == READ_TOO_LARGE)
		return too_large(text, err);
	/* Part of a byte is a forgotten unit, and must not be rounded down to "no limit". */
	if (reading == READ_GARBLED || *rest ||
	    (reading == READ_ROUNDED && (*bytes == 0 || !strpbrk(text, "kKmMgGtTpP"))))
		return fail(err, "\"%.64s\" is not a size, such as \"512M\" or \"1.5G\"", text);
	return 0;
}

int units_memory(const char *text, int64_t *bytes, struct error *err)
{
	static const struct unit millionths[] = { { 10000, "  " }, { 0, NULL } };
	const char *rest = text;
	struct sysinfo host;
	int64_t share = 0;

	if (!strchr(text, '%'))
		return units_size(text, bytes, err);
	if (read_quantity(&rest, millionths, &share) != READ_EXACT || *rest != '%' ||
	    *skip_blanks(rest + 1) || share <= 0 || share > 1000000)
		return fail(
			err,
			"\"%.64s\" is not a share of the host's memory, above 0%% and up to 100%%",
			text);
	if (sysinfo(&host) < 0)
		return fail_errno(err, "cannot find the size of the host's memory");
	/* Whole pages, which is what the kernel would make of it. */
	*bytes = MAX((int64_t)host.totalram * host.mem_unit / (4 * KIB) * share / 1000000, 1) * 4 *
		 KIB;
	return 0;
}

/* With `fractions`, a part of a millisecond is rounded up. */
static int read_duration(const char *text, bool fractions, int64_t *milliseconds, struct error *err)
{
	static const struct unit bare_seconds[] = { { 1000, "  " }, { 0, NULL } };
	bool bare = !strpbrk(text, LETTERS);
	const struct unit *units = bare ? bare_seconds : duration_units + !fractions;
	const char *rest = text;

	*milliseconds = 0;
	do {
		int64_t part = 0;
		enum reading reading = read_quantity(&rest, units, &part);
		bool whole =
			reading == READ_EXACT && part % 1000 == 0 && !(bare && strchr(text, '.'));

		if (reading == READ_TOO_LARGE || part == INT64_MAX ||
		    __builtin_add_overflow(*milliseconds, part + (reading == READ_ROUNDED),
					   milliseconds))
			return too_large(text, err);
		if (reading == READ_GARBLED || (bare && *rest) || !(whole || fractions))
			return fail(
				err,
				"\"%.64s\" is not a duration in whole seconds, such as \"90s\", "
				"\"15m\", \"1h30m\" or \"7d\"",
				text);
	} while (*rest);
	/* 0 switches a limit off, so "0.0" and "0ms" are more likely slips than meant. */
	return fractions && *milliseconds == 0 ? read_duration(text, false, milliseconds, err) : 0;
}

int units_duration(const char *text, int64_t *seconds, struct error *err)
{
	if (read_duration(text, false, seconds, err) < 0)
		return -1;
	*seconds /= 1000;
	return 0;
}

int units_nanoseconds(const char *text, bool fractions, int64_t *duration, struct error *err)
{
	if (read_duration(text, fractions, duration, err) < 0)
		return -1;
	return __builtin_mul_overflow(*duration, MSEC, duration) ? too_large(text, err) : 0;
}

/* Hides TZ from libc without changing the host's environment. Returns what to restore. */
static char **host_zone_enter(void)
{
	static char *nothing[] = { NULL };
	char **saved = environ;

	if (getenv("TZ"))
		environ = nothing;
	tzset();
	return saved;
}

static void host_zone_leave(char **saved)
{
	environ = saved;
	tzset();
}

static bool read_calendar(const char *text, struct tm *when, bool *has_offset)
{
	static const char *const formats[] = { "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M",
					       "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M" };

	if (strspn(text, DIGITS) != 4)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		const char *rest;

		*when = (struct tm){ .tm_isdst = -1 };
		rest = strptime(text, formats[i], when);
		*has_offset = rest && *skip_blanks(rest);
		if (*has_offset)
			rest = strptime(rest, "%z", when);
		if (rest && !*skip_blanks(rest))
			return true;
	}
	return false;
}

int units_time(const char *text, int64_t *unix_time, struct error *err)
{
	struct tm written, real;
	bool has_offset;
	char **saved;

	if (!read_calendar(skip_blanks(text), &written, &has_offset))
		return fail(err, "\"%.64s\" is not a date and time, such as \"2027-01-15 11:00\"",
			    text);
	real = written;
	saved = host_zone_enter();
	*unix_time = has_offset ? timegm(&real) - written.tm_gmtoff : mktime(&real);
	host_zone_leave(saved);
	/* libc moves 30 February, and the hour that summer time skips, to something nearby. */
	if (real.tm_mday != written.tm_mday || real.tm_hour != written.tm_hour ||
	    real.tm_min != written.tm_min)
		return fail(err, "there is no such time as \"%.64s\"", text);
	return 0;
}

bool units_local_time(int64_t unix_time, struct tm *local)
{
	char **saved = host_zone_enter();
	time_t when = (time_t)unix_time;
	bool known = localtime_r(&when, local);

	host_zone_leave(saved);
	return known;
}

int units_one_time(const char *text, int64_t *unix_time, struct error *err)
{
	struct tm written, chosen, near, other;
	bool has_offset;

	if (units_time(text, unix_time, err) < 0)
		return -1;
	if (!read_calendar(skip_blanks(text), &written, &has_offset) || has_offset ||
	    !units_local_time(*unix_time, &chosen))
		return 0;
	/* The same reading of the clock, by the offset of the day before and of the day after. */
	for (int64_t shift = -86400; shift <= 86400; shift += 2 * (int64_t)86400) {
		char one[8] = "", two[8] = "";

		if (!units_local_time(*unix_time + shift, &near) ||
		    near.tm_gmtoff == chosen.tm_gmtoff ||
		    !units_local_time(*unix_time + chosen.tm_gmtoff - near.tm_gmtoff, &other) ||
		    other.tm_gmtoff != near.tm_gmtoff)
			continue;
		(void)strftime(one, sizeof(one), "%z", &chosen);
		(void)strftime(two, sizeof(two), "%z", &other);
		return fail(err, "\"%.64s\" is ambiguous, as the clocks go back then; add %s or %s",
			    text, one, two);
	}
	return 0;
}

struct short_text units_time_text(int64_t unix_time)
{
	struct short_text out;
	struct tm local;

	if (!units_local_time(unix_time, &local) ||
	    !strftime(out.text, sizeof(out.text), local.tm_sec ? "%F %T %Z" : "%F %R %Z", &local))
		text_format(out.text, sizeof(out.text), "%lld", (long long)unix_time);
	return out;
}
