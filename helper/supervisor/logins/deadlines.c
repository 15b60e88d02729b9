/* timeout, idle_timeout, max_lifetime and not_after, and the one timer for all dates. */
#include "supervisor/logins/logins.h"

#include <sys/timerfd.h>

#include "lib/base/text.h"
#include "supervisor/logins/decide_deadlines.h"
#include "supervisor/output/notice.h"

#define RETIRE_GAP SECOND
#define FAR_FUTURE ((int64_t)(sizeof(time_t) > 4 ? UINT32_MAX : INT32_MAX))

/* STAGE_WARN comes once for each deadline. */
static enum stage stage_of(struct sandbox *sandbox, int64_t deadline, int64_t length,
			   int64_t *warned_of)
{
	/* The standard error of a run is no place for a countdown. */
	bool warn = !sandbox_is_run(sandbox) && sandbox->terms.of[SET_ENFORCE] &&
		    llabs(*warned_of - deadline) >= SECOND;
	struct countdown countdown = decide_countdown(clock_now(), deadline, length, warn);

	due_by(&sandbox->deadlines.due, countdown.next);
	if (countdown.stage == STAGE_WARN)
		*warned_of = deadline;
	return countdown.stage;
}

static struct short_text time_left(int64_t deadline)
{
	return text_duration((deadline - clock_now() + SECOND - 1) / SECOND);
}

/* With enforce = false a deadline is logged, once, and then switched off. */
static bool only_log(struct sandbox *sandbox, enum setting_id setting, int64_t *limit)
{
	if (sandbox->terms.of[SET_ENFORCE])
		return false;
	notice_would_stop(sandbox, NULL, setting_name(setting));
	*limit = SETTING_OFF;
	return true;
}

static void apply_timeout(struct sandbox *sandbox, struct login *login)
{
	int64_t deadline = clock_add(login->began, login->timeout);
	enum stage stage = stage_of(sandbox, deadline, login->timeout, &login->warned_of);
	char why[96];

	if (stage == STAGE_WARN)
		notice_users(sandbox, login, "this login ends in %s (timeout)",
			     time_left(deadline).text);
	/* A run's clock starts anew when its command comes in. */
	if (stage != STAGE_DUE || (sandbox_is_run(sandbox) && !login->entered) ||
	    only_log(sandbox, SET_TIMEOUT, &login->timeout))
		return;
	if (sandbox_is_run(sandbox))
		login_tell(login, WIRE_TIMED_OUT, NULL);
	text_format(why, sizeof(why), "its timeout of %s has passed",
		    text_nanoseconds(login->timeout).text);
	ending_begin(sandbox, login, "timeout", why);
}

static void apply_idle_timeout(struct sandbox *sandbox)
{
	struct deadlines *deadlines = &sandbox->deadlines;
	int64_t *timeout = &sandbox->terms.of[SET_IDLE_TIMEOUT], deadline, gap;
	enum stage stage;
	char why[96];

	if (*timeout == SETTING_OFF) {
		deadlines->observed = 0;
		return;
	}
	/* What happened before anyone was looking is not known to be idleness. */
	if (deadlines->observed == 0)
		deadlines->active_at = clock_now();
	gap = decide_idle_gap(*timeout);
	if (clock_now() >=
	    MIN(deadlines->observed + gap, clock_add(deadlines->active_at, *timeout)))
		idle_observe(sandbox);
	due_by(&deadlines->due, deadlines->observed + gap);
	deadline = clock_add(deadlines->active_at, *timeout);
	stage = stage_of(sandbox, deadline, *timeout, &deadlines->idle_warned);
	if (stage == STAGE_WARN)
		notice_users(sandbox, NULL,
			     "idle: the sandbox stops in %s unless it is used (idle_timeout)",
			     time_left(deadline).text);
	if (stage != STAGE_DUE || only_log(sandbox, SET_IDLE_TIMEOUT, timeout))
		return;
	text_format(why, sizeof(why), "it has been idle for %s (idle_timeout)",
		    text_nanoseconds(*timeout).text);
	ending_begin_all(sandbox, "idle_timeout", why);
}

static void apply_max_lifetime(struct sandbox *sandbox)
{
	int64_t *lifetime = &sandbox->terms.of[SET_MAX_LIFETIME];
	int64_t deadline = clock_add(sandbox->began, *lifetime);
	enum stage stage =
		stage_of(sandbox, deadline, *lifetime, &sandbox->deadlines.lifetime_warned);
	char why[96];

	if (stage == STAGE_WARN)
		notice_users(
			sandbox, NULL,
			"the sandbox retires in %s, or when its commands have ended (max_lifetime)",
			time_left(deadline).text);
	if (stage != STAGE_DUE)
		return;
	if (sandbox->paused || idle_command_in_flight(sandbox)) {
		due_by(&sandbox->deadlines.due, clock_now() + RETIRE_GAP);
		return;
	}
	if (only_log(sandbox, SET_MAX_LIFETIME, lifetime))
		return;
	text_format(why, sizeof(why), "it is older than %s (max_lifetime)",
		    text_nanoseconds(*lifetime).text);
	ending_begin_all(sandbox, "max_lifetime", why);
}

/* Dates follow the wall clock, which can be set. The timer tells when that happens. */
static void watch_wall_clock(struct deadlines *deadlines, int64_t when)
{
	struct itimerspec timer = { .it_value.tv_sec = (time_t)when };

	if (deadlines->armed_for != when &&
	    timerfd_settime(deadlines->wall_clock.fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
			    &timer, NULL) == 0)
		deadlines->armed_for = when;
}

static void apply_not_after(struct sandbox *sandbox)
{
	int64_t *when = &sandbox->terms.of[SET_NOT_AFTER], deadline = clock_after(0, *when);
	enum stage stage;

	if (deadline == NEVER)
		return;
	deadline += clock_now() - clock_read(CLOCK_REALTIME);
	stage = stage_of(sandbox, deadline, deadline - sandbox->began,
			 &sandbox->deadlines.not_after_warned);
	if (stage == STAGE_WARN)
		notice_users(sandbox, NULL, "access ends in %s (not_after); save your work",
			     time_left(deadline).text);
	if (stage == STAGE_DUE && !only_log(sandbox, SET_NOT_AFTER, when))
		ending_begin_all(sandbox, "not_after", "the time is up (not_after)");
}

/* not_after comes first: a rule that ends at that very moment must not take it away. */
static void apply_dates(struct sandbox *sandbox)
{
	int64_t now = clock_unix(), next[3], first = FAR_FUTURE;

	apply_not_after(sandbox);
	if (sandbox->ending.whole)
		return;
	next[0] = timed_rules_follow(sandbox, now);
	next[1] = sandbox_overrides_follow(sandbox, now);
	next[2] = sandbox->terms.of[SET_NOT_AFTER];
	for (size_t i = 0; i < ARRAY_SIZE(next); i++)
		first = next[i] > now ? MIN(first, next[i]) : first;
	/* With nothing ahead, a clock that is set back may bring a rule or a restriction back. */
	if (first != FAR_FUTURE || sandbox->account.timeline ||
	    sandbox->account.overrides.restriction_count)
		watch_wall_clock(&sandbox->deadlines, first);
}

void deadlines_apply(struct sandbox *sandbox)
{
	struct login *login;

	if (sandbox->ending.whole || LIST_EMPTY(&sandbox->logins))
		return;
	LIST_FOREACH(login, &sandbox->logins, link) {
		capacity_expire(sandbox, login);
		if (!login->ending)
			apply_timeout(sandbox, login);
	}
	apply_dates(sandbox);
	apply_max_lifetime(sandbox);
	apply_idle_timeout(sandbox);
}

static void wall_clock_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	uint64_t expirations;

	(void)events;
	/* ECANCELED says that the clock was set, and the timer has to be armed again. */
	if (read(source->fd, &expirations, sizeof(expirations)) < 0)
		sandbox->deadlines.armed_for = 0;
	sandbox->deadlines.due = 0;
}

int deadlines_setup(struct sandbox *sandbox)
{
	sandbox->deadlines.wall_clock =
		(struct source){ timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK),
				 wall_clock_ready };
	return events_add(sandbox, &sandbox->deadlines.wall_clock);
}
