/*
 * Following the rules that start and end. A final rule ends the whole sandbox, and not only its
 * logins, so that nothing reaches the next one through a private /tmp.
 */
#include "supervisor/logins/logins.h"

#include "lib/base/log.h"
#include "lib/spec/units.h"
#include "supervisor/budget/backend.h"
#include "supervisor/logins/decide_deadlines.h"
#include "supervisor/output/notice.h"

#define REASON "final"
/* Within the time for which the helper waits. */
#define GRACE_BEFORE_LOGIN (2 * SECOND)

static void end_earlier_work(struct sandbox *sandbox)
{
	sandbox->account.making_way = true;
	ending_begin_all(sandbox, REASON, "a final rule has started; log in again");
}

/* `witnessed`: we saw the rule start, so every login is older, however the clock was set. */
static bool has_earlier_work(const struct sandbox *sandbox, int64_t since, int64_t now,
			     bool witnessed)
{
	const struct account_state *account = &sandbox->account;
	const struct login *login;

	LIST_FOREACH(login, &sandbox->logins, link) {
		bool older = witnessed || now - (clock_now() - login->began) / SECOND < since;
		bool other_walls = !account->phase || login->walls != account->phase->terms.walls;

		/* One that is ending counts too: a new login could still join its /tmp. */
		if (decide_final_ends(account->final_since, since, older, other_walls))
			return true;
	}
	return false;
}

static void judge(struct sandbox *sandbox, int64_t now, bool witnessed)
{
	struct account_state *account = &sandbox->account;
	int64_t since = timeline_final_since(account->timeline, now);
	int64_t grace = clock_seconds(MAX(sandbox->terms.of[SET_STOP_GRACE], 0));
	bool earlier = since && has_earlier_work(sandbox, since, now, witnessed);

	if (earlier && account->phase && !account->phase->terms.of[SET_ENFORCE]) {
		notice_would_stop(sandbox, NULL, REASON);
		earlier = false;
	}
	if (!earlier) {
		account->final_since = since;
		account->ends_at = 0;
	} else if (account->warned_for == since) {
		end_earlier_work(sandbox);
	} else if (!account->ends_at) {
		account->ends_at = clock_after(clock_now(), grace);
		members_sweep(sandbox);
		notice_users(sandbox, NULL,
			     "a final rule has started, which ends all that runs here in %s; save "
			     "your work",
			     text_duration(grace).text);
	}
}

static int take(struct sandbox *sandbox, const struct terms *terms, const void *bytes, size_t size,
		bool outdated, struct error *err)
{
	struct account_state *account = &sandbox->account;
	AUTO_FREE struct timeline *timeline = size ? timeline_unpack(bytes, size, err) : NULL;
	int64_t now = clock_unix();
	uint32_t rules = timeline ? timeline->phases[0].rules : 0;

	if (size && !timeline)
		return -1;
	/* Its walls were chosen a moment ago, and are not those of the rule. */
	if (timeline_finals(timeline, timeline_rules_at(timeline, now) & ~rules))
		return fail(err, "a final rule has just started; try again");
	if (!outdated) {
		free(account->timeline);
		account->timeline = take_ptr(timeline);
		account->phase = timeline_phase(account->timeline, rules);
		account->rules = rules;
		account->learned_at = clock_now();
		limits_set_terms(sandbox, terms);
	}
	judge(sandbox, now, false);
	/* A login that is coming in has not heard the warning. */
	account->warned_for = 0;
	return 0;
}

int timed_rules_reload(struct sandbox *sandbox, const struct terms *terms, const void *bytes,
		       size_t size, struct error *err)
{
	if (take(sandbox, terms, bytes, size, false, err) < 0)
		return -1;
	sandbox->account.reloaded_at = clock_now();
	return 0;
}

int timed_rules_join(struct sandbox *sandbox, const struct join *join, struct error *err)
{
	int64_t decided_at = join->session.decided_at;

	return take(sandbox, &join->terms, join->timed_rules, join->timed_rules_size,
		    decided_at && decided_at < sandbox->account.reloaded_at, err);
}

static void change_phase(struct sandbox *sandbox, uint32_t rules, int64_t now)
{
	struct account_state *account = &sandbox->account;
	bool witnessed = timeline_finals(account->timeline, rules & ~account->rules);
	struct terms terms;

	account->rules = rules;
	account->phase = timeline_phase(account->timeline, rules);
	if (account->phase) {
		terms = account->phase->terms;
		if (!sandbox->can_throttle)
			terms.of[SET_MAX_CPU] = SETTING_OFF;
		limits_set_terms(sandbox, &terms);
		limits_set_timeouts(sandbox);
		notice_log(sandbox, LOG_NOTICE, "rules", "%s", log_budget(&sandbox->budget).text);
	} else {
		notice_log(sandbox, LOG_WARNING, "failure", "reason=rules error=%s",
			   log_value("the terms for this time are unknown; run `sandlock reload`")
				   .text);
	}
	judge(sandbox, now, witnessed);
}

static bool would_end_work(const struct sandbox *sandbox, uint32_t before, uint32_t after)
{
	const struct account_state *account = &sandbox->account;
	const struct phase *phase = timeline_phase(account->timeline, after);

	if (!timeline_finals(account->timeline, after & ~before))
		return false;
	return !phase ||
	       (phase->terms.of[SET_ENFORCE] && (!timeline_finals(account->timeline, before) ||
						 phase->terms.walls != sandbox->terms.walls));
}

/* Looks at the changes within reach of a warning, and at the first beyond them. */
static void warn_ahead(struct sandbox *sandbox, int64_t now)
{
	struct account_state *account = &sandbox->account;
	int64_t offset = clock_now() - clock_read(CLOCK_REALTIME);
	uint32_t before = account->rules;

	for (int64_t when = now;
	     (when = timeline_next(account->timeline, when)) && clock_after(0, when) != NEVER;) {
		int64_t start = clock_after(offset, when);
		uint32_t after = timeline_rules_at(account->timeline, when);
		struct countdown countdown;

		if (would_end_work(sandbox, before, after)) {
			countdown =
				decide_countdown(clock_now(), start, start - account->learned_at,
						 account->warned_for != when);
			due_by(&sandbox->deadlines.due, countdown.next);
			if (countdown.stage != STAGE_WARN)
				return;
			account->warned_for = when;
			members_sweep(sandbox);
			notice_users(
				sandbox, NULL,
				"a final rule starts in %s, at %s, and ends all that runs here; "
				"save your work",
				text_duration(when - now).text, units_time_text(when).text);
			return;
		}
		if (start - clock_now() > LONGEST_WARNING) {
			due_by(&sandbox->deadlines.due, start - LONGEST_WARNING);
			return;
		}
		before = after;
	}
}

int64_t timed_rules_follow(struct sandbox *sandbox, int64_t now)
{
	struct account_state *account = &sandbox->account;
	uint32_t rules = timeline_rules_at(account->timeline, now);

	if (rules != account->rules)
		change_phase(sandbox, rules, now);
	if (account->ends_at && clock_now() >= account->ends_at)
		end_earlier_work(sandbox);
	else if (account->ends_at)
		due_by(&sandbox->deadlines.due, account->ends_at);
	else
		warn_ahead(sandbox, now);
	return timeline_next(account->timeline, now);
}

void timed_rules_make_way(struct sandbox *sandbox)
{
	if (sandbox->account.ends_at)
		end_earlier_work(sandbox);
	if (sandbox->account.making_way)
		ending_shorten_grace(sandbox, clock_now() + GRACE_BEFORE_LOGIN);
}
