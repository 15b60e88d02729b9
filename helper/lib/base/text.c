/* Text for people: bounded formatting, escaping, sizes and durations. */
#include "lib/base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/clock.h"

bool text_format(char *out, size_t size, const char *format, ...)
{
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(out, size, format, args);
	va_end(args);
	return length >= 0 && (size_t)length < size;
}

bool text_append(char *out, size_t size, const char *format, ...)
{
	size_t used = strlen(out);
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(out + used, size - used, format, args);
	va_end(args);
	return length >= 0 && (size_t)length < size - used;
}

static bool is_harmless(uint32_t c)
{
	bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
	bool invalid = (c >= 0xd800 && c <= 0xdfff) || c > 0x10ffff;

	return !control && !reorders && !invalid;
}

/*
 * Length of the harmless character at s, or 0. mbrtowc() would follow the locale, which in the
 * module is the host's.
 */
static size_t harmless_length(const unsigned char *s)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = s[0] < 0x80 ? 1 : s[0] < 0xc0 ? 0 : s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
	uint32_t c = length == 1 ? s[0] : s[0] & (0x7fU >> length);

	if (length == 0 || s[0] >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (s[i] & 0x3f);
	}
	return c >= smallest[length] && is_harmless(c) ? length : 0;
}

/* Any other backslash stays, as in the account name DOMAIN\alice. */
static bool reads_as_escape(const char *text)
{
	static const char hex[] = DIGITS "abcdefABCDEF";

	return text_starts(text, "\\x") && text[2] && strchr(hex, text[2]) && text[3] &&
	       strchr(hex, text[3]);
}

static size_t escape(char *out, size_t size, const char *text, const char *also, bool again)
{
	size_t used = 0;

	while (*text) {
		bool special = strchr(also, *text) || (!again && reads_as_escape(text));
		size_t length = special ? 0 : harmless_length((const void *)text);

		if (used + (length ? length : 4) >= size)
			break;
		if (length) {
			memcpy(out + used, text, length);
			used += length;
			text += length;
		} else {
			text_format(out + used, size - used, "\\x%02x", (unsigned char)*text++);
			used += 4;
		}
	}
	out[used] = '\0';
	return used;
}

const char *text_escape(char *out, size_t size, const char *text)
{
	escape(out, size, text, "", false);
	return out;
}

void text_print(FILE *out, const char *before, const char *text)
{
	char escaped[4 * PATH_MAX];

	(void)fprintf(out, "%s%s", before, text_escape(escaped, sizeof(escaped), text));
}

const char *text_escape_record(char *out, size_t size, const char *text)
{
	escape(out, size, text, "", true);
	return out;
}

const char *text_quote(char *out, size_t size, const char *text)
{
	size_t used = 1 + escape(out + 1, size - 2, text, "\"\\", false);

	out[0] = '"';
	out[used] = '"';
	out[used + 1] = '\0';
	return out;
}

struct short_text text_size(int64_t bytes)
{
	static const char units[] = "BKMGTPE";
	struct short_text out;
	double value = (double)bytes;
	size_t unit = 0;
	int64_t tenths;

	for (; value >= 1024; unit++)
		value /= 1024;
	tenths = (int64_t)(value * 10 + 0.5);
	if (tenths % 10 == 0 || tenths >= 1000)
		text_format(out.text, sizeof(out.text), "%.0f%c", value, units[unit]);
	else
		text_format(out.text, sizeof(out.text), "%.1f%c", value, units[unit]);
	return out;
}

struct short_text text_duration(int64_t seconds)
{
	static const struct {
		int64_t seconds;
		char letter;
	} units[] = { { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' }, { 1, 's' } };
	struct short_text out = { "" };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (seconds < units[i].seconds)
			continue;
		text_append(out.text, sizeof(out.text), "%" PRId64 "%c", seconds / units[i].seconds,
			    units[i].letter);
		seconds %= units[i].seconds;
	}
	return out.text[0] ? out : (struct short_text){ "0s" };
}

struct short_text text_nanoseconds(int64_t duration)
{
	int64_t minutes = duration / (60 * SECOND), milliseconds = duration / MSEC % 60000;
	struct short_text out;

	if (milliseconds % 1000 == 0)
		return text_duration(duration / SECOND);
	text_format(out.text, sizeof(out.text), "%s%gs",
		    minutes ? text_duration(minutes * 60).text : "", (double)milliseconds / 1000);
	return out;
}

int compare_named(const void *one, const void *other)
{
	return strcmp(*(char *const *)one, *(char *const *)other);
}
