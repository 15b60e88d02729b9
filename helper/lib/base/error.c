/* Formatting of errors. */
#include "lib/base/error.h"

#include <stdarg.h>
#include <string.h>

#include "lib/base/text.h"

void error_format(struct error *err, int errnum, const char *format, ...)
{
	/* A copy, so that the arguments may quote the error that is being replaced. */
	char text[sizeof(err->text)];
	int saved = errno;
	va_list args;

	va_start(args, format);
	(void)vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_format(err->text, sizeof(err->text), "%s%s%s", text, errnum ? ": " : "",
		    errnum ? strerror(errnum) : "");
	err->errnum = errnum;
	errno = saved;
}
