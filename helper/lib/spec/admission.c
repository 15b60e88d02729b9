/* The settings that refuse a login outright. */
#include "lib/spec/spec.h"

#include "lib/spec/allow.h"
#include "lib/spec/login_from.h"
#include "lib/spec/units.h"

int admission_check(const struct spec *spec, struct error *err)
{
	const char *message = spec_value(spec, SET_DENY_LOGIN)->text;
	time_t end = (time_t)spec_number(spec, SET_NOT_AFTER);

	if (message)
		return fail(err, "%s (deny_login)", message);
	if (!spec_limited(spec, SET_NOT_AFTER) || time(NULL) < end)
		return 0;
	return fail(err, "access ended at %s (not_after)", units_time_text(end).text);
}

bool admission_is_sealed(const struct spec *spec)
{
	return spec->timing.final_rule &&
	       (spec->timing.final_timed || spec_limited(spec, SET_NOT_AFTER));
}

int admission_check_job(const struct spec *spec, struct error *err)
{
	if (!login_from_takes(spec_value(spec, SET_LOGIN_FROM), NULL))
		return fail(
			err,
			"cron and at jobs do not run, as login_from at %s lacks \"" LOGIN_FROM_LOCAL
			"\"",
			spec_value(spec, SET_LOGIN_FROM)->source);
	if (!admission_is_sealed(spec) || spec_allows(spec, ALLOW_CRON))
		return 0;
	return fail(err,
		    "cron and at jobs do not run under the final rule at %s, which has dates or "
		    "hours; allow = [ \"cron\" ] there lets them in",
		    spec->timing.final_rule);
}
