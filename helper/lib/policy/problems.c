/* The errors in a policy, gathered so that one reading reports them all. */
#include <limits.h>
#include <stdarg.h>

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"

static void keep(struct problems *problems, const char *line)
{
	struct error ignored;

	/* `total` still says that the policy is wrong if there is no memory to say why. */
	(void)strings_add(&problems->lines, &problems->count, line, &ignored);
}

void problems_add(struct problems *problems, const char *file, unsigned int line,
		  const char *format, ...)
{
	char cause[1024], text[PATH_MAX + sizeof(cause)];
	va_list args;

	if (problems->total++ >= MAX_PROBLEMS)
		return;
	va_start(args, format);
	(void)vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	if (line)
		text_format(text, sizeof(text), "%s:%u: %s", file, line, cause);
	else
		text_format(text, sizeof(text), "%s: %s", file, cause);
	keep(problems, text);
}

void problems_finish(struct problems *problems)
{
	char text[64];

	if (problems->count > 1)
		qsort(problems->lines, problems->count, sizeof(char *), compare_naturally);
	if (problems->total <= problems->count)
		return;
	text_format(text, sizeof(text), "and %zu more errors", problems->total - problems->count);
	keep(problems, text);
}

void problems_free(struct problems *problems)
{
	strings_free(problems->lines, problems->count);
	*problems = (struct problems){ 0 };
}
