/* What binds the account, and outlasts its sandbox. */
#include "supervisor/logins/logins.h"

#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/spec/units.h"
#include "lib/state/overrides.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"

int sandbox_overrides_open(struct sandbox *sandbox, gid_t group, bool has_cpu_burst,
			   struct error *err)
{
	struct account_state *account = &sandbox->account;

	if (!account->state_dir)
		return 0;
	/* Made before the account can fill the disk. If that fails, a later write reports it. */
	if (path_make_dirs(account->state_dir, 0755) < 0 ||
	    reserve_make(account->state_dir, group) < 0)
		log_debug("cannot make %s/" RESERVE_FILE ": %s", account->state_dir,
			  strerror(errno));
	balance_load(sandbox, has_cpu_burst);
	if (overrides_read(&account->overrides, account->state_dir, sandbox->address.uid,
			   sandbox->user, err) < 0)
		return -1;
	sandbox->paused = account->overrides.paused;
	return 0;
}

void sandbox_overrides_close(struct sandbox *sandbox)
{
	if (!sandbox->cpu.has_balance)
		return;
	meter_poll(sandbox);
	balance_save(sandbox);
}

int64_t sandbox_overrides_follow(struct sandbox *sandbox, int64_t now)
{
	struct account_state *account = &sandbox->account;

	if (!budget_equal(overrides_budget(&account->overrides, now), account->restricted)) {
		limits_apply(sandbox);
		notice_log(sandbox, LOG_NOTICE, "lapse", "%s", log_budget(&sandbox->budget).text);
	}
	return overrides_next_end(&account->overrides, now);
}

static int save(struct sandbox *sandbox, const struct overrides *overrides, struct error *err)
{
	struct account_state *account = &sandbox->account;

	if (overrides_write(overrides, account->state_dir, sandbox->address.uid, sandbox->user,
			    err) < 0)
		return -1;
	account->overrides = *overrides;
	sandbox->deadlines.due = 0;
	return 0;
}

/* A request can come before the first login has brought the terms. */
static int check_ready(const struct sandbox *sandbox, struct error *err)
{
	if (!sandbox->account.state_dir)
		return fail(err, "this is for an account's logins, and not for a run");
	if (sandbox->account.learned_at)
		return 0;
	error_format(err, 0, "the sandbox is starting; try again");
	err->errnum = EBUSY;
	return -1;
}

static int fail_unstored(struct error *err)
{
	return fail(err, "%s; so this holds only until the sandbox ends", err->text);
}

int sandbox_overrides_extend(struct sandbox *sandbox, const struct extend_request *request,
			     uid_t by, struct error *err)
{
	struct account_state *account = &sandbox->account;
	struct overrides overrides = account->overrides;
	int64_t before = sandbox->terms.of[SET_NOT_AFTER], after;
	struct extend_request asked = *request;

	asked.by = by;
	if (check_ready(sandbox, err) < 0 ||
	    overrides_extend(&overrides, account->timeline, account->deadline, &asked, clock_unix(),
			     err) < 0 ||
	    save(sandbox, &overrides, err) < 0)
		return -1;
	after = sandbox->terms.of[SET_NOT_AFTER] =
		overrides_deadline(&overrides, account->timeline, account->deadline);
	if (after != before)
		notice_users(sandbox, NULL, "access now ends at %s (not_after)",
			     units_time_text(after).text);
	notice_log(sandbox, LOG_NOTICE, "extend", "by_uid=%u %s", by,
		   overrides_log_extension(&overrides, request).text);
	return 0;
}

int sandbox_overrides_restrict(struct sandbox *sandbox, const struct restrict_request *request,
			       bool authority, uid_t by, struct error *err)
{
	struct overrides overrides = sandbox->account.overrides;
	bool lasts = authority && sandbox->account.state_dir;
	bool adds = lasts && !budget_equal(request->budget, BUDGET_UNLIMITED);
	bool changes = adds || (request->reset && overrides.restriction_count);
	struct budget current;
	int stored;

	if ((request->seconds || sandbox->account.state_dir) && check_ready(sandbox, err) < 0)
		return -1;
	if (request->reset)
		overrides.restriction_count = 0;
	current = budget_lower(terms_budget(&sandbox->terms),
			       overrides_budget(&overrides, clock_unix()));
	/* The account's own restriction ends with the sandbox, so a stored one may be higher. */
	if (!lasts && !request->reset)
		current = sandbox->budget;
	if (limits_check_restriction(sandbox, request, current, err) < 0 ||
	    (adds && overrides_restrict(&overrides, request->budget, request->seconds, clock_unix(),
					by, err) < 0))
		return -1;
	stored = changes ? save(sandbox, &overrides, err) : 0;
	if (stored < 0 && (request->reset || request->seconds))
		return -1;
	if (request->reset)
		sandbox->narrowed = BUDGET_UNLIMITED;
	if (!lasts || stored < 0)
		sandbox->narrowed = budget_lower(sandbox->narrowed, request->budget);
	limits_apply(sandbox);
	return stored < 0 ? fail_unstored(err) : 0;
}

int sandbox_overrides_pause(struct sandbox *sandbox, bool paused, uid_t by, struct error *err)
{
	struct overrides overrides = sandbox->account.overrides;

	if (!sandbox->account.state_dir || overrides.paused == paused)
		return 0;
	overrides.paused = paused;
	overrides.paused_by = paused ? by : 0;
	return save(sandbox, &overrides, err) < 0 ? fail_unstored(err) : 0;
}
