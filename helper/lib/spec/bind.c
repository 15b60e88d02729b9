/* An entry of `binds`. */

#include <string.h>

#include "lib/base/path.h"
#include "lib/spec/path.h"

static int take_path(char out[PATH_MAX], const char *start, const char *end, struct error *err)
{
	if (!text_format(out, PATH_MAX, "%.*s", (int)(end - start), start))
		return fail(err, "\"%.64s...\" is longer than %d bytes", start, PATH_MAX - 1);
	path_tidy(out);
	return path_check(out, err);
}

int bind_parse(struct bind *bind, const char *text, struct error *err)
{
	const char *colon = strchr(text, ':'), *mode = colon ? strchrnul(colon + 1, ':') : NULL;

	if (!mode || (*mode && strcmp(mode, ":ro") != 0 && strcmp(mode, ":rw") != 0))
		return fail(err,
			    "\"%.256s\" is not \"/host/path:/inside\", with :ro or :rw or neither",
			    text);
	if (take_path(bind->source, text, colon, err) < 0 ||
	    take_path(bind->target, colon + 1, mode, err) < 0)
		return -1;
	if (strcmp(bind->target, "/") == 0)
		return fail(err, "\"%.256s\" would cover /; the setting for that is root", text);
	if (path_within(bind->target, "/proc") || path_within(bind->target, "/sys"))
		return fail(err, "\"%.256s\": nothing can be put in /proc or /sys", text);
	bind->writable = strcmp(mode, ":rw") == 0;
	return 0;
}

int bind_check(const char *text, struct error *err)
{
	struct bind bind;

	return bind_parse(&bind, text, err);
}
