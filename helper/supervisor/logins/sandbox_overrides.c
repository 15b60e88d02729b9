/* What binds the account, and outlasts its sandbox. */
#include "supervisor/logins/logins.h"

#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/spec/units.h"
#include "lib/state/overrides.h"
#include "lib/state/overrides_reserve.h"
#include "supervisor/budget/cpu.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"

int lasting_open(struct sandbox *sandbox, gid_t group, bool has_cpu_burst, struct error *err)
{
	struct course *course = &sandbox->course;

	if (!course->state_dir)
		return 0;
	/* Made before the account can fill the disk. If that fails, a later write reports it. */
	if (path_make_dirs(course->state_dir, 0755) < 0 ||
	    reserve_make(course->state_dir, group) < 0)
		log_debug("cannot make %s/" RESERVE_FILE ": %s", course->state_dir,
			  strerror(errno));
	balance_load(sandbox, has_cpu_burst);
	if (overrides_read(&course->overrides, course->state_dir, sandbox->address.uid,
			   sandbox->user, err) < 0)
		return -1;
	sandbox->paused = course->overrides.paused;
	return 0;
}

void lasting_close(struct sandbox *sandbox)
{
	if (!sandbox->cpu.has_balance)
		return;
	meter_poll(sandbox);
	balance_save(sandbox);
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
	if (sandbox->course.learned_at)
		return 0;
	error_format(err, 0, "the sandbox is starting; try again");
	err->errnum = EBUSY;
	return -1;
}

static int fail_unstored(struct error *err)
{
	return fail(err, "%s; so this holds only until the sandbox ends", err->text);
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

int lasting_restrict(struct sandbox *sandbox, const struct restrict_request *request,
		     bool authority, uid_t by, struct error *err)
{
	struct overrides overrides = sandbox->course.overrides;
	bool lasts = authority && sandbox->course.state_dir;
	bool adds = lasts && !budget_equal(request->budget, BUDGET_UNLIMITED);
	bool changes = adds || (request->reset && overrides.restriction_count);
	struct budget current;
	int stored;

	if ((request->seconds || sandbox->course.state_dir) && check_ready(sandbox, err) < 0)
		return -1;
	if (request->reset)
		overrides.restriction_count = 0;
	current = budget_lower(terms_budget(&sandbox->terms),
			       overrides_budget(&overrides, clock_unix()));
	/* The account's own restriction ends with the sandbox, so a stored one may be higher. */
	if (!lasts && !request->reset)
		current = sandbox->budget;
	if (narrow_check(sandbox, request, current, err) < 0 ||
	    (adds && overrides_restrict(&overrides, request->budget, request->seconds, clock_unix(),
					by, err) < 0))
		return -1;
	stored = changes ? store(sandbox, &overrides, err) : 0;
	if (stored < 0 && (request->reset || request->seconds))
		return -1;
	if (request->reset)
		sandbox->narrowed = BUDGET_UNLIMITED;
	if (!lasts || stored < 0)
		sandbox->narrowed = budget_lower(sandbox->narrowed, request->budget);
	narrow_apply(sandbox);
	return stored < 0 ? fail_unstored(err) : 0;
}

int lasting_pause(struct sandbox *sandbox, bool paused, uid_t by, struct error *err)
{
	struct overrides overrides = sandbox->course.overrides;

	if (!sandbox->course.state_dir || overrides.paused == paused)
		return 0;
	overrides.paused = paused;
	overrides.paused_by = paused ? by : 0;
	return store(sandbox, &overrides, err) < 0 ? fail_unstored(err) : 0;
}
