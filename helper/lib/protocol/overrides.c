/* What an extension and a lasting restriction mean. */
#include "lib/protocol/overrides.h"

#include <inttypes.h>
#include <string.h>

#include "lib/spec/units.h"

/* A deadline that the policy has moved by less than this is still the same one, as after a delay.
 */
#define SAME_DEADLINE ((int64_t)2 * 3600)
/* A rule with daily hours changes this often in three years. */
#define MAX_CHANGES 2200

int64_t overrides_deadline(const struct overrides *overrides, int64_t not_after)
{
	const struct extension *extension = &overrides->extension;

	if (not_after == SETTING_OFF || not_after <= extension->not_after - SAME_DEADLINE)
		return not_after;
	if (not_after < extension->not_after + SAME_DEADLINE)
		return not_after + extension->seconds;
	return MAX(not_after, extension->not_after + extension->seconds);
}

struct budget overrides_budget(const struct overrides *overrides, int64_t now)
{
	struct budget budget = BUDGET_UNLIMITED;

	for (size_t i = 0; i < overrides->restriction_count; i++)
		if (now < overrides->restrictions[i].until)
			budget = budget_lower(budget, overrides->restrictions[i].budget);
	return budget;
}

int64_t overrides_next_end(const struct overrides *overrides, int64_t now)
{
	int64_t first = 0;

	for (size_t i = 0; i < overrides->restriction_count; i++) {
		int64_t until = overrides->restrictions[i].until;

		if (now < until && (!first || until < first))
			first = until;
	}
	return first;
}

static int64_t not_after_at(const struct timeline *timeline, int64_t when)
{
	const struct phase *phase = timeline_phase(timeline, timeline_rules_at(timeline, when));

	return phase ? phase->terms.of[SET_NOT_AFTER] : SETTING_OFF;
}

static int64_t first_deadline(const struct timeline *timeline, int64_t not_after, int64_t when)
{
	for (int i = 0; i < MAX_CHANGES && (when = timeline_next(timeline, when)) &&
			limit_covers(not_after, when);
	     i++) {
		int64_t then = not_after_at(timeline, when);

		not_after = limit_covers(not_after, then) ? then : not_after;
	}
	return not_after;
}

static int check_duration(int64_t seconds, struct error *err)
{
	return seconds > 0 && seconds <= OVERRIDE_MAX_SECONDS
		       ? 0
		       : fail(err, "the duration must be between 1s and %s",
			      text_duration(OVERRIDE_MAX_SECONDS).text);
}

int64_t overrides_extend(struct overrides *overrides, const struct timeline *timeline,
			 int64_t not_after, int64_t seconds, int64_t now, uid_t by,
			 struct error *err)
{
	int64_t deadline;

	not_after = first_deadline(timeline, not_after, now);
	if (not_after == SETTING_OFF)
		return fail(err, "the policy gives it no not_after, so there is nothing to extend");
	if (check_duration(seconds, err) < 0)
		return -1;
	deadline = MAX(overrides_deadline(overrides, not_after), now) + seconds;
	if (check_duration(deadline - not_after, err) < 0)
		return -1;
	if (timeline && not_after_at(timeline, deadline - 1) != not_after)
		return fail(
			err,
			"the rule that sets its not_after no longer holds at %s; have root move "
			"that rule's `until`, and reload",
			units_time_text(deadline).text);
	overrides->extension = (struct extension){ not_after, deadline - not_after, by };
	return deadline;
}

struct log_value overrides_log_extension(const struct overrides *overrides)
{
	const struct extension *extension = &overrides->extension;
	struct log_value pairs = { "seconds=0" };

	if (extension->seconds)
		text_format(pairs.text, sizeof(pairs.text),
			    "seconds=%" PRId64 " not_after=%" PRId64, extension->seconds,
			    extension->not_after + extension->seconds);
	return pairs;
}

struct log_value overrides_log_restriction(const struct budget *budget, int64_t seconds)
{
	struct log_value pairs = log_budget(budget);
	size_t used = strlen(pairs.text);

	if (seconds)
		text_format(pairs.text + used, sizeof(pairs.text) - used, " seconds=%" PRId64,
			    seconds);
	return pairs;
}

int overrides_restrict(struct overrides *overrides, struct budget budget, int64_t seconds,
		       int64_t now, uid_t by, struct error *err)
{
	uint32_t kept = 0;

	if (check_duration(seconds, err) < 0)
		return -1;
	for (size_t i = 0; i < overrides->restriction_count; i++)
		if (now < overrides->restrictions[i].until)
			overrides->restrictions[kept++] = overrides->restrictions[i];
	overrides->restriction_count = kept;
	if (kept == RESTRICTIONS_MAX)
		return fail(err,
			    "it has %d lasting restrictions already; add --reset to replace them",
			    RESTRICTIONS_MAX);
	overrides->restrictions[overrides->restriction_count++] =
		(struct restriction){ budget, now + seconds, by };
	return 0;
}
