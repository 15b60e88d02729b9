/* What an extension and a stored restriction mean. */
#include "lib/state/overrides.h"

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

		if (now < until && until != NEVER && (!first || until < first))
			first = until;
	}
	return first;
}

static struct deadline deadline_of(const struct phase *phase)
{
	return overrides_deadline_in(phase, phase ? phase->terms.of[SET_NOT_AFTER] : SETTING_OFF);
}

static struct deadline deadline_at(const struct timeline *timeline, int64_t when)
{
	return deadline_of(timeline_phase(timeline, timeline_rules_at(timeline, when)));
}

static bool is_same(struct deadline one, struct deadline other)
{
	return one.not_after == other.not_after && one.kind == other.kind;
}

static bool is_of_kind(const struct extension *extension, struct deadline deadline)
{
	return extension->kind == DEADLINE_UNKNOWN || extension->kind == deadline.kind;
}

static bool was_given_for(const struct extension *extension, struct deadline deadline)
{
	return extension->not_after == deadline.not_after && is_of_kind(extension, deadline);
}

static bool is_gone(const struct extension *extension, const struct timeline *timeline)
{
	for (size_t i = 0; timeline && i < timeline->phase_count; i++)
		if (was_given_for(extension, deadline_of(&timeline->phases[i])))
			return false;
	return true;
}

/*
 * True if this is the extension's own deadline, which an edit has moved. Then the old one is gone,
 * and the new one holds in its place. The next exam's does not: it starts after the old one.
 */
static bool has_moved_to(const struct extension *extension, const struct timeline *timeline,
			 struct deadline deadline)
{
	int64_t earlier = MIN(deadline.not_after, extension->not_after);

	return llabs(deadline.not_after - extension->not_after) < SAME_DEADLINE &&
	       is_of_kind(extension, deadline) && is_gone(extension, timeline) &&
	       (!timeline || is_same(deadline_at(timeline, earlier - 1), deadline));
}

static const struct extension *find_extension(const struct overrides *overrides,
					      const struct timeline *timeline,
					      struct deadline deadline)
{
	const struct extension *moved = NULL;

	for (size_t i = 0; deadline.not_after != SETTING_OFF && i < overrides->extension_count;
	     i++) {
		const struct extension *extension = &overrides->extension[i];

		if (was_given_for(extension, deadline))
			return extension;
		if (has_moved_to(extension, timeline, deadline))
			moved = extension;
	}
	return moved;
}

int64_t overrides_deadline(const struct overrides *overrides, const struct timeline *timeline,
			   struct deadline deadline)
{
	const struct extension *extension = find_extension(overrides, timeline, deadline);

	return deadline.not_after + (extension ? extension->seconds : 0);
}

/* Root may move any deadline, and a manager one that holds at some time while they manage. */
static bool may_move(uid_t by, const struct timeline *timeline, struct deadline deadline)
{
	for (size_t i = 0; timeline && i < timeline->phase_count; i++)
		if (is_same(deadline_of(&timeline->phases[i]), deadline) &&
		    phase_has_manager(&timeline->phases[i], by))
			return true;
	return by == 0;
}

/*
 * Of the deadlines that `by` may move, the one that next ends the account's access, or has. If none
 * will, the first of them. If there is none, the first of the others.
 */
static struct deadline next_deadline(const struct overrides *overrides,
				     const struct timeline *timeline, struct deadline deadline,
				     uid_t by, int64_t when)
{
	struct deadline first = { .not_after = SETTING_OFF }, other = deadline;

	for (int i = 0; i < MAX_CHANGES; i++) {
		when = timeline_next(timeline, when);
		if (deadline.not_after != SETTING_OFF && may_move(by, timeline, deadline)) {
			if (!when || overrides_deadline(overrides, timeline, deadline) <= when)
				return deadline;
			first = first.not_after == SETTING_OFF ? deadline : first;
		}
		if (!when)
			break;
		deadline = deadline_at(timeline, when);
		other = other.not_after == SETTING_OFF ? deadline : other;
	}
	return first.not_after == SETTING_OFF ? other : first;
}

/* Another rule may stand in between, as an exam does within the term. */
static bool holds_then_or_later(const struct timeline *timeline, struct deadline deadline,
				int64_t when)
{
	for (int i = 0; when && i < MAX_CHANGES; i++, when = timeline_next(timeline, when))
		if (is_same(deadline_at(timeline, when), deadline))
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

/* One that belongs to no deadline any more is for whoever gave it to take back. */
static bool may_take_back(uid_t by, const struct overrides *overrides,
			  const struct timeline *timeline, const struct extension *extension)
{
	bool in_use = false;

	for (size_t i = 0; timeline && i < timeline->phase_count; i++) {
		const struct phase *phase = &timeline->phases[i];

		if (find_extension(overrides, timeline, deadline_of(phase)) != extension)
			continue;
		if (phase_has_manager(phase, by))
			return true;
		in_use = true;
	}
	return by == 0 || (!in_use && extension->by == by);
}

static void take_all_back(struct overrides *overrides, const struct timeline *timeline, uid_t by)
{
	for (size_t i = overrides->extension_count; i-- > 0;)
		if (may_take_back(by, overrides, timeline, &overrides->extension[i]))
			drop_extension(overrides, &overrides->extension[i]);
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
		     struct deadline deadline, const struct extend_request *request, int64_t now,
		     struct error *err)
{
	int64_t end;

	if (request->reset && !request->at) {
		take_all_back(overrides, timeline, request->by);
		return 0;
	}
	if (request->at < 0 || request->at > now + OVERRIDE_MAX_SECONDS)
		return fail(err, "--at must be less than %s ahead",
			    text_duration(OVERRIDE_MAX_SECONDS).text);
	if (!request->at)
		deadline = next_deadline(overrides, timeline, deadline, request->by, now);
	else if (timeline)
		deadline = deadline_at(timeline, request->at);
	if (deadline.not_after == SETTING_OFF)
		return fail(err,
			    "the policy gives it no not_after%s, so there is nothing to extend",
			    request->at ? " at that time" : "");
	if (!may_move(request->by, timeline, deadline))
		return fail(err,
			    "you do not manage it under the rule whose not_after is %s; have root "
			    "add you to that rule's `managers`, and reload",
			    units_time_text(deadline.not_after).text);
	if (request->reset) {
		drop_extension(overrides, find_extension(overrides, timeline, deadline));
		return 0;
	}
	if (check_duration(request->seconds, err) < 0)
		return -1;
	end = MAX(overrides_deadline(overrides, timeline, deadline), now) + request->seconds;
	if (check_duration(end - deadline.not_after, err) < 0)
		return -1;
	if (!holds_then_or_later(timeline, deadline, end - 1))
		return fail(
			err,
			"the rule that sets its not_after no longer holds at %s; have root move "
			"that rule's `until`, and reload",
			units_time_text(end).text);
	drop_extension(overrides, find_extension(overrides, timeline, deadline));
	return add_extension(overrides,
			     (struct extension){ deadline.not_after, end - deadline.not_after,
						 request->by, deadline.kind },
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

/* What is left of a limit, beside a later one that lasts at least as long. */
static int64_t unless_replaced(int64_t limit, int64_t later)
{
	return later != SETTING_OFF && limit_covers(limit, later) ? SETTING_OFF : limit;
}

static void drop_restriction(struct overrides *overrides, size_t index)
{
	overrides->restriction_count--;
	memmove(&overrides->restrictions[index], &overrides->restrictions[index + 1],
		(overrides->restriction_count - index) * sizeof(overrides->restrictions[0]));
}

static void drop_replaced(struct overrides *overrides, const struct restriction *later)
{
	for (size_t i = overrides->restriction_count; i-- > 0;) {
		struct budget *budget = &overrides->restrictions[i].budget;

		if (overrides->restrictions[i].until > later->until)
			continue;
		budget->memory = unless_replaced(budget->memory, later->budget.memory);
		budget->processes = unless_replaced(budget->processes, later->budget.processes);
		budget->cpu = unless_replaced(budget->cpu, later->budget.cpu);
		if (budget_equal(*budget, BUDGET_UNLIMITED))
			drop_restriction(overrides, i);
	}
}

/* One that has run out makes way only when it must, since the clock may be wrong. */
int overrides_restrict(struct overrides *overrides, struct budget budget, int64_t seconds,
		       int64_t now, uid_t by, struct error *err)
{
	struct restriction added = { budget, NEVER, by };
	size_t first = 0;

	if (seconds && check_duration(seconds, err) < 0)
		return -1;
	if (seconds)
		added.until = now + seconds;
	drop_replaced(overrides, &added);
	for (size_t i = 1; i < overrides->restriction_count; i++)
		if (overrides->restrictions[i].until < overrides->restrictions[first].until)
			first = i;
	if (overrides->restriction_count == RESTRICTIONS_MAX) {
		if (now < overrides->restrictions[first].until)
			return fail(err,
				    "it has %d restrictions already; add --reset to replace them",
				    RESTRICTIONS_MAX);
		drop_restriction(overrides, first);
	}
	overrides->restrictions[overrides->restriction_count++] = added;
	return 0;
}
