/* The account's extension and lasting restrictions. */
#include "supervisor/logins/lasting.h"

#include <inttypes.h>

#include "lib/base/log.h"
#include "lib/protocol/overrides.h"
#include "lib/spec/units.h"
#include "supervisor/logins/narrow.h"
#include "supervisor/state/notice.h"

int lasting_load(struct sandbox *sandbox, struct error *err)
{
	struct course *course = &sandbox->course;

	if (course->state_dir && !course->loaded &&
	    overrides_read(&course->overrides, course->state_dir, sandbox->address.uid,
			   sandbox->user, err) < 0)
		return -1;
	course->loaded = true;
	return 0;
}

int64_t lasting_follow(struct sandbox *sandbox, int64_t now)
{
	struct course *course = &sandbox->course;

	if (!budget_equal(overrides_budget(&course->overrides, now), course->restricted)) {
		narrow_apply(sandbox);
		notice_log(sandbox, LOG_NOTICE, "lapse", "%s", log_budget(&sandbox->budget).text);
	}
	return overrides_next_end(&course->overrides, now);
}

static int store(struct sandbox *sandbox, const struct overrides *overrides, struct error *err)
{
	struct course *course = &sandbox->course;

	if (overrides_write(overrides, course->state_dir, sandbox->address.uid, sandbox->user,
			    err) < 0)
		return -1;
	course->overrides = *overrides;
	sandbox->deadlines.due = 0;
	return 0;
}

/* A request can come before the first login has brought the terms. */
static int check_ready(const struct sandbox *sandbox, struct error *err)
{
	if (!sandbox->course.state_dir)
		return fail(err, "this is for an account's logins, and not for a run");
	return sandbox->course.loaded ? 0 : fail(err, "the sandbox is starting; try again");
}

int lasting_extend(struct sandbox *sandbox, const struct extend_request *request, uid_t by,
		   struct error *err)
{
	struct course *course = &sandbox->course;
	struct overrides overrides = course->overrides;
	int64_t before = sandbox->terms.of[SET_NOT_AFTER], after;
	struct extend_request asked = *request;

	asked.by = by;
	if (check_ready(sandbox, err) < 0 ||
	    overrides_extend(&overrides, course->timeline, course->deadline, &asked, clock_unix(),
			     err) < 0 ||
	    store(sandbox, &overrides, err) < 0)
		return -1;
	after = sandbox->terms.of[SET_NOT_AFTER] =
		overrides_deadline(&overrides, course->timeline, course->deadline);
	if (after != before)
		notice_users(sandbox, NULL, "access now ends at %s (not_after)",
			     units_time_text(after).text);
	notice_log(sandbox, LOG_NOTICE, "extend", "by_uid=%u %s", by,
		   overrides_log_extension(&overrides, request).text);
	return 0;
}

int lasting_restrict(struct sandbox *sandbox, const struct restrict_request *request, uid_t by,
		     struct error *err)
{
	struct overrides overrides = sandbox->course.overrides;
	bool changes = request->seconds || (request->reset && overrides.restriction_count);

	if (request->reset)
		overrides.restriction_count = 0;
	if ((changes && check_ready(sandbox, err) < 0) || narrow_check(sandbox, request, err) < 0 ||
	    (request->seconds && overrides_restrict(&overrides, request->budget, request->seconds,
						    clock_unix(), by, err) < 0) ||
	    (changes && store(sandbox, &overrides, err) < 0))
		return -1;
	if (request->reset)
		sandbox->narrowed = BUDGET_UNLIMITED;
	if (!request->seconds)
		sandbox->narrowed = budget_lower(sandbox->narrowed, request->budget);
	narrow_apply(sandbox);
	return 0;
}
