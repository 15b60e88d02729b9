/* Text for people: bounded formatting, escaping, sizes and durations. */
#pragma once

#include <string.h>

#include "lib/base/util.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static inline bool text_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Like snprintf(). Returns false if the text was cut. */
bool text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
/* The same, after the text that `out` has already. */
bool text_append(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/*
 * Copies text so that it can do nothing to a terminal or a log: control characters, direction
 * overrides and invalid UTF-8 become \xNN. So does a backslash that would read as the start of that
 * form, so that it can be undone. Apply it once, where the text is shown. Returns out.
 */
const char *text_escape(char *out, size_t size, const char *text);

/* Prints `before` as it is, and then the text, escaped. */
void text_print(FILE *out, const char *before, const char *text);

/* For key=value pairs whose values are escaped already: it leaves their \xNN as they are. */
const char *text_escape_record(char *out, size_t size, const char *text);

/* As text_escape(), inside double quotes, with quotes and backslashes escaped: a key=value value.
 */
const char *text_quote(char *out, size_t size, const char *text);

/* Returned by value, so that it can stand in an argument list: text_size(n).text */
struct short_text {
	char text[48];
};

struct short_text text_size(int64_t bytes);	      /* 512M, 1.5G */
struct short_text text_duration(int64_t seconds);     /* 1h30m */
struct short_text text_nanoseconds(int64_t duration); /* 1m30.5s */

/* For tsearch() on anything whose first member is its name. */
int compare_named(const void *one, const void *other);
