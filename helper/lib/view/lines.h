/* Walking the lines of a kernel file. */
#pragma once

#include <string.h>

#include "lib/base/util.h"

static inline const char *line_after(const char *line)
{
	const char *end = strchrnul(line, '\n');

	return *end ? end + 1 : end;
}

static inline void line_copy(FILE *out, const char *line)
{
	fwrite(line, 1, (size_t)(line_after(line) - line), out);
}
