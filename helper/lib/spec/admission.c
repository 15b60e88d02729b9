/* The settings that refuse a login outright. */
#include "lib/spec/admission.h"

#include <time.h>

int admission_check(const struct spec *spec, struct error *err)
{
	const char *message = spec_value(spec, SET_DENY_LOGIN)->text;
	time_t end = (time_t)spec_number(spec, SET_NOT_AFTER);
	char when[64] = "the time given";
	struct tm parts;

	if (message)
		return fail(err, "%s (deny_login)", message);
	if (!spec_limited(spec, SET_NOT_AFTER) || time(NULL) < end)
		return 0;
	if (localtime_r(&end, &parts))
		(void)strftime(when, sizeof(when), "%Y-%m-%d %H:%M %Z", &parts);
	return fail(err, "access ended at %s (not_after)", when);
}
