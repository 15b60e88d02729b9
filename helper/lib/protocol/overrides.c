/* What an extension and a lasting restriction mean. */
#include "lib/protocol/overrides.h"

#include <inttypes.h>
#include <string.h>

#include "lib/spec/units.h"

/* A deadline that an edit moves by this much is another one. */
#define SAME_DEADLINE ((int64_t)2 * 3600)
/* A rule with daily hours changes this often in three years. */
#define MAX_CHANGES 2200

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

/* DEADLINE_UNKNOWN if the timeline has that not_after at no time. */
static enum deadline_kind kind_in(const struct timeline *timeline, int64_t not_after)
{
	for (size_t i = 0; timeline && i < timeline->phase_count; i++)
		if (timeline->phases[i].terms.of[SET_NOT_AFTER] == not_after)
			return timeline->phases[i].final ? DEADLINE_FINAL : DEADLINE_ORDINARY;
	return DEADLINE_UNKNOWN;
}

static enum deadline_kind kind_of(const struct timeline *timeline, int64_t not_after)
{
	return kind_in(timeline, not_after) == DEADLINE_FINAL ? DEADLINE_FINAL : DEADLINE_ORDINARY;
}

/*
 * True if `not_after` is the extension's own deadline, which an edit has moved. Then the old one is
 * gone, and the new one holds in its place. The next exam's does not: it starts after the old one.
 */
static bool has_moved_to(const struct extension *extension, const struct timeline *timeline,
			 int64_t not_after)
{
	return llabs(not_after - extension->not_after) < SAME_DEADLINE &&
	       (extension->kind == DEADLINE_UNKNOWN ||
		extension->kind == kind_of(timeline, not_after)) &&
	       kind_in(timeline, extension->not_after) == DEADLINE_UNKNOWN &&
	       (!timeline ||
		not_after_at(timeline, MIN(not_after, extension->not_after) - 1) == not_after);
}

static const struct extension *find_extension(const struct overrides *overrides,
					      const struct timeline *timeline, int64_t not_after)
{
	const struct extension *moved = NULL;

	for (size_t i = 0; not_after != SETTING_OFF && i < overrides->extension_count; i++) {
		const struct extension *extension = &overrides->extension[i];

		if (extension->not_after == not_after)
			return extension;
		if (has_moved_to(extension, timeline, not_after))
			moved = extension;
	}
	return moved;
}

int64_t overrides_deadline(const struct overrides *overrides, const struct timeline *timeline,
			   int64_t not_after)
{
	const struct extension *extension = find_extension(overrides, timeline, not_after);

	return extension ? not_after + extension->seconds : not_after;
}

/* The not_after that next ends the account's access, or has. If none will, the first that it has.
 */
static int64_t next_deadline(const struct overrides *overrides, const struct timeline *timeline,
			     int64_t not_after, int64_t when)
{
	int64_t first = not_after;

	for (int i = 0; i < MAX_CHANGES; i++) {
		when = timeline_next(timeline, when);
		if (not_after != SETTING_OFF &&
		    (!when || overrides_deadline(overrides, timeline, not_after) <= when))
			return not_after;
		if (!when)
			break;
		not_after = not_after_at(timeline, when);
		first = first == SETTING_OFF ? not_after : first;
	}
	return first;
}

/* Another rule may stand in between, as an exam does within the term. */
static bool holds_then_or_later(const struct timeline *timeline, int64_t not_after, int64_t when)
{
	for (int i = 0; when && i < MAX_CHANGES; i++, when = timeline_next(timeline, when))
		if (not_after_at(timeline, when) == not_after)
			return true;
	return !timeline;
}

static void drop_extension(struct overrides *overrides, const struct extension *extension)
{
	size_t index;

	if (!extension)
		return;
	index = (size_t)(extension - overrides->extension);
	overrides->extension_count--;
	memmove(&overrides->extension[index], extension + 1,
		(overrides->extension_count - index) * sizeof(*extension));
}

/* One that has run out makes way only when it must, since a delay would bring it back. */
static int add_extension(struct overrides *overrides, struct extension added, int64_t now,
			 struct error *err)
{
	for (size_t i = 0; overrides->extension_count == EXTENSIONS_MAX && i < EXTENSIONS_MAX; i++)
		if (overrides->extension[i].not_after + overrides->extension[i].seconds <= now)
			drop_extension(overrides, &overrides->extension[i]);
	if (overrides->extension_count == EXTENSIONS_MAX)
		return fail(err,
			    "%d of its deadlines are extended already; take one back with --reset "
			    "and --at",
			    EXTENSIONS_MAX);
	overrides->extension[overrides->extension_count++] = added;
	return 0;
}

static int check_duration(int64_t seconds, struct error *err)
{
	return seconds > 0 && seconds <= OVERRIDE_MAX_SECONDS
		       ? 0
		       : fail(err, "the duration must be between 1s and %s",
			      text_duration(OVERRIDE_MAX_SECONDS).text);
}

int overrides_extend(struct overrides *overrides, const struct timeline *timeline,
		     int64_t not_after, const struct extend_request *request, int64_t now,
		     struct error *err)
{
	int64_t deadline;

	if (request->reset && !request->at) {
		overrides->extension_count = 0;
		return 0;
	}
	if (request->at < 0 || request->at > now + OVERRIDE_MAX_SECONDS)
		return fail(err, "--at must be less than %s ahead",
			    text_duration(OVERRIDE_MAX_SECONDS).text);
	if (!request->at)
		not_after = next_deadline(overrides, timeline, not_after, now);
	else if (timeline)
		not_after = not_after_at(timeline, request->at);
	if (not_after == SETTING_OFF)
		return fail(err,
			    "the policy gives it no not_after%s, so there is nothing to extend",
			    request->at ? " at that time" : "");
	if (request->reset) {
		drop_extension(overrides, find_extension(overrides, timeline, not_after));
		return 0;
	}
	if (check_duration(request->seconds, err) < 0)
		return -1;
	deadline = MAX(overrides_deadline(overrides, timeline, not_after), now) + request->seconds;
	if (check_duration(deadline - not_after, err) < 0)
		return -1;
	if (!holds_then_or_later(timeline, not_after, deadline - 1))
		return fail(
			err,
			"the rule that sets its not_after no longer holds at %s; have root move "
			"that rule's `until`, and reload",
			units_time_text(deadline).text);
	drop_extension(overrides, find_extension(overrides, timeline, not_after));
	return add_extension(overrides,
			     (struct extension){ not_after, deadline - not_after, request->by,
						 kind_of(timeline, not_after) },
			     now, err);
}

struct log_value overrides_log_extension(const struct overrides *overrides,
					 const struct extend_request *request)
{
	const struct extension *extension = overrides_last_extension(overrides);
	struct log_value pairs = { "seconds=0" };

	if (extension && !request->reset)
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
