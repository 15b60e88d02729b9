/* Finds the name that a mistyped one was meant to be. */
#include "lib/spec/suggest.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/text.h"

#define LONGEST_NAME 64

/* Levenshtein's, blind to case. Neither name is longer than LONGEST_NAME. */
static size_t edit_distance(const char *one, const char *other)
{
	size_t row[LONGEST_NAME + 1], length = strlen(other);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *one; one++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool same = tolower((unsigned char)*one) ==
				    tolower((unsigned char)other[j - 1]);
			size_t replaced = diagonal + !same;

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void suggest_offer(struct suggestion *suggestion, const char *name)
{
	const char *typed = suggestion->typed;
	size_t length = strlen(typed), near = MAX(2, length / 3), distance;

	if (length > LONGEST_NAME || strlen(name) > LONGEST_NAME)
		return;
	distance = edit_distance(typed, name);
	/* People shorten names: max_mem, memory. */
	if (length >= 4 && strcasestr(name, typed))
		distance = MIN(distance, 2);
	if (distance > near || (suggestion->hint[0] && distance >= suggestion->distance))
		return;
	suggestion->distance = distance;
	text_format(suggestion->hint, sizeof(suggestion->hint), "; did you mean %s?", name);
}
