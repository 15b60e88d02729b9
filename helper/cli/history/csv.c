/* CSV as RFC 4180 quotes it. */
#include "cli/history/csv.h"

#include <string.h>

#include "lib/base/text.h"

void csv_text(const char *text)
{
	char escaped[8 * KIB];

	csv_escaped(text_escape(escaped, sizeof(escaped), text));
}

void csv_escaped(const char *escaped)
{
	const char *first = escaped + strspn(escaped, " ");
	/* A leading ' is always ours, so that a reader can take it off. */
	bool formula = *escaped == '\'' || (*first && strchr("=+-@", *first));

	if (!formula && !strpbrk(escaped, ",;\" ")) {
		(void)fputs(escaped, stdout);
		return;
	}
	printf("\"%s", formula ? "'" : "");
	for (const char *c = escaped; *c; c++)
		printf("%s%c", *c == '"' ? "\"" : "", *c);
	putchar('"');
}
