/* Summing up the history, in one pass over each file. */
#include "cli/history/usage.h"

#include <grp.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cli/check/parts.h"
#include "cli/render/table.h"
#include "lib/base/array.h"
#include "lib/state/history/events.h"

/* A term in minutes. A longer period has longer steps. */
#define MAX_STEPS 131072
/* The start of 2020. An earlier time comes from a clock that was never set. */
#define EARLIEST 1577836800
#define MAX_COUNT 1000000000

const int usage_shares[SHARE_COUNT] = { 95, 99 };

/* An account while it is read, with the host, groups and pool that it counts for. */
struct adder {
	struct summary *summary;
	const struct archive *archive;
	struct usage *usage, **sets;
	size_t set_count;
	int64_t step, in_step[FIGURE_COUNT];
};

enum setting_id figure_setting(enum sample_figure figure)
{
	return figure == FIGURE_MEMORY ? SET_MAX_MEMORY
	       : figure == FIGURE_CPU  ? SET_MAX_CPU
				       : SET_MAX_PROCESSES;
}

struct short_text figure_text(enum sample_figure figure, int64_t number)
{
	return table_figure(figure_setting(figure), number);
}

struct short_text figure_limit_text(enum sample_figure figure, int64_t limit)
{
	struct short_text out;

	if (figure != FIGURE_MEMORY)
		return figure_text(figure, limit);
	text_format(out.text, sizeof(out.text), "%" PRId64 "%c", limit / (limit % GIB ? MIB : GIB),
		    limit % GIB ? 'M' : 'G');
	return out;
}

static size_t step_count(const struct summary *summary)
{
	return (size_t)((summary->to - summary->from) / summary->step) + 1;
}

/* A record that a change of the clock has left outside the period counts as of its nearer end. */
static int64_t offset_of(const struct summary *summary, int64_t time)
{
	return MAX(MIN(time, summary->to), summary->from) - summary->from;
}

static size_t point_of(const struct summary *summary, int64_t time)
{
	return (size_t)(offset_of(summary, time) * PLOT_POINTS / (summary->to - summary->from + 1));
}

static struct usage *add_usage(struct summary *summary, enum usage_kind kind, const char *name)
{
	struct usage_list *list = &summary->of[kind];
	struct usage *usage;

	if (!array_grow(&list->items, list->count, sizeof(struct usage *)) ||
	    !(usage = calloc(1, sizeof(*usage))))
		return NULL;
	list->items[list->count++] = usage;
	usage->host = summary->store->host;
	usage->name = strdup(name);
	return usage->name ? usage : NULL;
}

static int join_set(struct summary *summary, struct adder *adder, enum usage_kind kind,
		    const char *name, struct error *err)
{
	struct usage_list *list = &summary->of[kind];
	struct usage *set = NULL;

	for (size_t i = 0; !set && i < list->count; i++)
		if (strcmp(list->items[i]->name, name) == 0)
			set = list->items[i];
	if (!set && (set = add_usage(summary, kind, name)))
		set->timeline = calloc(step_count(summary), sizeof(set->timeline[0]));
	if (!set || !set->timeline)
		return fail_memory(err);
	if (set->member_count && set->members[set->member_count - 1] == adder->usage)
		return 0;
	if (!array_grow(&set->members, set->member_count, sizeof(struct usage *)) ||
	    !array_grow(&adder->sets, adder->set_count, sizeof(struct usage *)))
		return fail_memory(err);
	set->members[set->member_count++] = adder->usage;
	adder->sets[adder->set_count++] = set;
	return 0;
}

static int join_groups(struct summary *summary, struct adder *adder, const struct policy *policy,
		       struct error *err)
{
	AUTO_SPEC struct spec spec;
	struct error ignored;

	spec_init(&spec, SPEC_LOGIN);
	if (account_by_name(&spec.account, adder->usage->name, &ignored) < 0)
		return 0;
	for (size_t i = 0; i < spec.account.group_count; i++) {
		const struct group *group = getgrgid(spec.account.groups[i]);

		/* An account's own group would only repeat its row. */
		if (group && strcmp(group->gr_name, spec.account.name) != 0 &&
		    join_set(summary, adder, USAGE_GROUP, group->gr_name, err) < 0)
			return -1;
	}
	if (!policy || policy_resolve(policy, &spec, &ignored) != VERDICT_CONFINED)
		return 0;
	return spec.pool.name ? join_set(summary, adder, USAGE_POOL, spec.pool.name, err) : 0;
}

static void note_hit(struct adder *adder, const struct history_event *event, const char *action)
{
	const char *limit = history_event_text(event, "limit");
	const char *command = history_event_text(event, "command");
	struct usage *usage = adder->usage;

	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++)
		if (strcmp(limit, setting_name(figure_setting(figure))) == 0)
			usage->limit_hit[figure][point_of(adder->summary, event->time)] = true;
	usage->last_hit_time = event->time;
	if (limit[0])
		text_format(usage->last_hit, sizeof(usage->last_hit), "%s %s %s", limit, action,
			    command);
	else
		text_format(usage->last_hit, sizeof(usage->last_hit), "%s: %s", action,
			    history_event_text(event, "reason"));
}

static void count_limit_event(struct adder *adder, const struct history_event *event)
{
	static const struct {
		const char *action, *words;
		enum usage_count count;
	} actions[] = {
		{ "refused", "refused", COUNT_REFUSALS },
		{ "killed", "killed", COUNT_KILLS },
		{ "throttled", NULL, COUNT_THROTTLES },
		{ "would-refuse", "would refuse", COUNT_WOULD_REFUSE },
		{ "would-kill", "would kill", COUNT_WOULD_KILL },
	};
	int64_t suppressed = history_event_number(event, "suppressed");

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (!history_event_has(event, "action", actions[i].action))
			continue;
		adder->usage->counts[actions[i].count] += 1 + MIN(MAX(suppressed, 0), MAX_COUNT);
		if (actions[i].words)
			note_hit(adder, event, actions[i].words);
	}
}

static void count_event(struct adder *adder, const struct history_event *event)
{
	int64_t *counts = adder->usage->counts;

	if (strcmp(event->name, "open") == 0) {
		counts[COUNT_LOGINS]++;
	} else if (strcmp(event->name, "limit") == 0) {
		count_limit_event(adder, event);
	} else if (strcmp(event->name, "refused") == 0) {
		counts[COUNT_REFUSED_LOGINS]++;
		note_hit(adder, event, "login refused");
	} else if (strcmp(event->name, "end") == 0 &&
		   history_event_number(event, "processes") > 0) {
		counts[COUNT_ENDED]++;
	}
}

static void end_step(struct adder *adder)
{
	for (size_t i = 0; i < adder->set_count; i++)
		for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++)
			adder->sets[i]->timeline[adder->step][figure] +=
				(float)adder->in_step[figure];
	memset(adder->in_step, 0, sizeof(adder->in_step));
}

static void count_sample(struct adder *adder, struct history_sample *sample)
{
	const struct summary *summary = adder->summary;
	int64_t step = offset_of(summary, sample->time) / summary->step;
	size_t point = point_of(summary, sample->time);
	struct usage *usage = adder->usage;

	if (step != adder->step)
		end_step(adder);
	adder->step = step;
	usage->cpu += sample->of[FIGURE_CPU];
	usage->active_seconds += sample->seconds;
	usage->read += (double)MAX(sample->detail[DETAIL_READ], 0);
	usage->written += (double)MAX(sample->detail[DETAIL_WRITTEN], 0);
	sample->of[FIGURE_CPU] = (uint32_t)sample->of[FIGURE_CPU] / (uint32_t)sample->seconds;
#pragma GCC unroll 3
	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++) {
		int64_t use = sample->of[figure];

		usage->peak[figure] = MAX(usage->peak[figure], use);
		usage->plot[figure][point] = MAX(usage->plot[figure][point], (float)use);
		usage->limit_plot[figure][point] = (float)usage->limit[figure];
		/* Nothing says what else ran at the true time of such a record. */
		if (sample->time >= summary->from - MINUTE && sample->time <= summary->to + MINUTE)
			adder->in_step[figure] = MAX(adder->in_step[figure], use);
	}
}

static void take_sample(struct history_sample *sample, bool idle, void *context)
{
	struct adder *adder = context;

	if (!sample->limits)
		host_load_add(&adder->summary->load, sample, idle);
	if (sample->limits && sample->time <= adder->archive->until) {
		memcpy(adder->usage->limit, sample->of, sizeof(sample->of));
		adder->usage->trial = !sample->enforced;
	} else if (!idle && archive_covers(adder->archive, sample->time)) {
		count_sample(adder, sample);
	}
}

static void read_account(struct adder *adder, struct archive *archive)
{
	const struct host_store *store = adder->summary->store;
	struct usage *usage = adder->usage;
	struct history_reader reader;
	struct history_event event;
	AUTO_CLOSE int held = -1;

	history_reader_start(&reader, store->fd, usage->name, HISTORY_EVENTS, 0);
	held = history_reader_hold(&reader);
	while (history_event_next(&reader, &event))
		if (archive_covers(archive, event.time))
			count_event(adder, &event);
	archive_note_trouble(archive, store, &reader);
	adder->summary->load.last_step = -1;
	past_visit(archive, store, usage->name, 0, take_sample, adder);
	end_step(adder);
}

/* From --since, or from the first record whose time can be true, if that is later. */
static void find_period(struct summary *summary, const struct archive *archive)
{
	const struct host_store *store = summary->store;
	struct history_reader reader;

	summary->from = summary->to = MAX(MIN(time(NULL), archive->until), archive->since);
	for (size_t i = 0; store->fd >= 0 && i < 2 * store->accounts.count; i++) {
		int64_t first;

		history_reader_start(&reader, store->fd, store->accounts.items[i / 2],
				     i % 2 ? HISTORY_SAMPLES : HISTORY_EVENTS, 0);
		do
			first = history_next_time(&reader);
		while (first > time(NULL) || (first >= 0 && first < EARLIEST));
		summary->from = first < 0 ? summary->from : MIN(summary->from, first);
	}
	summary->from = MAX(summary->from, archive->since);
	summary->step = MINUTE * (1 + (summary->to - summary->from) / MINUTE / MAX_STEPS);
}

int64_t *usage_sorted_peaks(const struct usage *set, enum sample_figure figure)
{
	int64_t *peaks = calloc(set->member_count + 1, sizeof(*peaks));
	size_t count = 0;

	if (!peaks)
		return NULL;
	for (size_t i = 0; i < set->member_count; i++)
		if (set->members[i]->active_seconds)
			peaks[count++] = set->members[i]->peak[figure];
	qsort(peaks, count, sizeof(*peaks), compare_int64);
	return peaks;
}

/* The next number above the peak that one would write in a policy. */
static int64_t round_limit(enum sample_figure figure, int64_t peak)
{
	int64_t unit = figure == FIGURE_MEMORY ? MIB : figure == FIGURE_CPU ? 10 : 1;

	while (figure != FIGURE_CPU && unit * 16 <= peak)
		unit *= 2;
	peak = MAX(peak, 1);
	return MAX((peak + unit - (figure == FIGURE_CPU)) / unit * unit,
		   check_least_unwarned(figure_setting(figure)));
}

static int sum_up(const struct summary *summary, struct usage *set, struct error *err)
{
	for (size_t i = 0; i < set->member_count; i++) {
		const struct usage *member = set->members[i];

		for (size_t count = 0; count < COUNT_KINDS; count++)
			set->counts[count] += member->counts[count];
		set->cpu += member->cpu;
		set->read += member->read;
		set->written += member->written;
		set->active_seconds += member->active_seconds;
		set->measured += member->active_seconds > 0;
		set->trial |= member->trial;
	}
	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++) {
		AUTO_FREE int64_t *peaks = usage_sorted_peaks(set, figure);

		if (!peaks)
			return fail_memory(err);
		for (size_t i = 0; set->measured && i < SHARE_COUNT; i++)
			set->served[i][figure] = round_limit(
				figure,
				peaks[(set->measured * (size_t)usage_shares[i] + 99) / 100 - 1]);
		for (size_t step = 0; step < step_count(summary); step++) {
			size_t point =
				point_of(summary, summary->from + (int64_t)step * summary->step);
			float use = set->timeline[step][figure];

			set->plot[figure][point] = MAX(set->plot[figure][point], use);
			set->peak[figure] = MAX(set->peak[figure], (int64_t)use);
		}
	}
	return 0;
}

static int by_name(const void *one, const void *other)
{
	const struct usage *a = *(struct usage *const *)one, *b = *(struct usage *const *)other;
	int order = strverscmp(a->name, b->name);

	return order ? order : strverscmp(a->host, b->host);
}

static bool is_empty(const struct usage *usage)
{
	for (size_t i = 0; i < COUNT_KINDS; i++)
		if (usage->counts[i])
			return false;
	return !usage->active_seconds;
}

static void free_usage(struct usage *usage)
{
	free(usage->name);
	free(usage->members);
	free(usage->timeline);
	free(usage);
}

static void free_adder(struct adder *adder)
{
	free(adder->sets);
}

static int add_account(struct summary *summary, struct archive *archive, const char *name,
		       bool with_groups, const struct policy *policy, struct error *err)
{
	struct usage_list *accounts = &summary->of[USAGE_ACCOUNT];
	__attribute__((cleanup(free_adder))) struct adder adder = {
		summary, archive, .usage = add_usage(summary, USAGE_ACCOUNT, name)
	};

	if (!adder.usage)
		return fail_memory(err);
	if (join_set(summary, &adder, USAGE_HOST, summary->store->host, err) < 0 ||
	    (with_groups && join_groups(summary, &adder, policy, err) < 0))
		return -1;
	read_account(&adder, archive);
	if (!is_empty(adder.usage))
		return 0;
	for (size_t i = 0; i < adder.set_count; i++)
		adder.sets[i]->member_count--;
	free_usage(accounts->items[--accounts->count]);
	return 0;
}

/* Each point shows the step in which the host used the most. */
static void plot_host(struct summary *summary)
{
	const struct host_load *load = &summary->load;

	for (size_t i = 0; i < host_load_steps(load); i++) {
		const float *host = load->steps[i].host.of, *own = load->steps[i].own;
		const float part[] = { own[LEAD_MEMORY], own[LEAD_CPU], 0 };
		const float whole[] = { host[HOST_MEMORY], host[HOST_CPU], host[HOST_LOAD] / 100 };
		const float size[] = { host[HOST_MEMORY_SIZE], 100 * host[HOST_CORES],
				       host[HOST_CORES] };
		size_t point = point_of(summary, load->from + (int64_t)i * load->step);

		for (enum sample_figure f = 0; host[HOST_LOAD] >= 0 && f < FIGURE_COUNT; f++) {
			if (whole[f] <= summary->whole.plot[f][point])
				continue;
			summary->whole.plot[f][point] = whole[f];
			summary->whole.limit_plot[f][point] = size[f];
			summary->whole.peak[f] =
				MAX(summary->whole.peak[f], (int64_t)(whole[f] + 0.5));
			summary->part.plot[f][point] = MIN(part[f], whole[f]);
		}
	}
}

/* A copy's pools come from the rules for its host. */
static int add_accounts(struct summary *summary, struct archive *archive, bool with_groups,
			struct error *err)
{
	const struct host_store *store = summary->store;
	struct policy *policy = archive->inventory.policy, *theirs = NULL;
	struct problems problems = { 0 };
	int result = 0;

	if (with_groups && store->copy)
		policy = theirs = policy_load_candidate(
			archive->inventory.cli->conf, NULL, NULL,
			store->origin.host[0] ? store->origin.host : store->host, 0, &problems);
	for (size_t i = 0; result == 0 && store->fd >= 0 && i < store->accounts.count; i++)
		result = add_account(summary, archive, store->accounts.items[i], with_groups,
				     policy, err);
	problems_free(&problems);
	policy_free(theirs);
	return result;
}

static int summary_take(struct summary *summary, struct archive *archive, bool with_groups,
			struct error *err)
{
	const struct host_store *store = summary->store;

	find_period(summary, archive);
	if (!host_load_start(&summary->load, summary->from, summary->to, summary->step))
		return fail_memory(err);
	if (add_accounts(summary, archive, with_groups, err) < 0)
		return -1;
	host_load_finish(&summary->load, store);
	plot_host(summary);
	free(take_ptr(summary->load.steps));
	if (summary->of[USAGE_HOST].count)
		summary->of[USAGE_HOST].items[0]->load = &summary->load;
	for (struct usage_list *list = summary->of + USAGE_GROUP;
	     list < summary->of + USAGE_KIND_COUNT; list++) {
		for (size_t i = list->count; i-- > 0;) {
			if (sum_up(summary, list->items[i], err) < 0)
				return -1;
			free(take_ptr(list->items[i]->timeline));
			if (list->items[i]->member_count)
				continue;
			free_usage(list->items[i]);
			list->items[i] = list->items[--list->count];
		}
		if (list->count > 1)
			qsort(list->items, list->count, sizeof(struct usage *), by_name);
	}
	return 0;
}

static void summary_free(struct summary *summary)
{
	free(summary->load.steps);
	for (struct usage_list *list = summary->of; list < summary->of + USAGE_KIND_COUNT; list++) {
		for (size_t i = 0; i < list->count; i++)
			free_usage(list->items[i]);
		free(list->items);
	}
}

static int gather_rows(struct summaries *report, enum usage_kind kind, struct error *err)
{
	struct usage_list *rows = &report->rows[kind];

	for (const struct summary *host = report->hosts; host < report->hosts + report->count;
	     host++) {
		for (size_t i = 0; i < host->of[kind].count; i++) {
			if (!array_grow(&rows->items, rows->count, sizeof(struct usage *)))
				return fail_memory(err);
			host->of[kind].items[i]->number = rows->count;
			rows->items[rows->count++] = host->of[kind].items[i];
		}
	}
	if (rows->count > 1)
		qsort(rows->items, rows->count, sizeof(struct usage *), by_name);
	return 0;
}

int summaries_take(struct summaries *report, struct archive *archive, bool with_groups,
		   struct error *err)
{
	report->hosts = calloc(archive->store_count, sizeof(*report->hosts));
	report->from = INT64_MAX;
	if (!report->hosts)
		return fail_memory(err);
	FOR_EACH_STORE(store, archive) {
		struct summary *summary = &report->hosts[report->count++];

		*summary = (struct summary){ .store = store };
		if (summary_take(summary, archive, with_groups, err) < 0)
			return -1;
		report->from = MIN(report->from, summary->from);
		report->to = MAX(report->to, summary->to);
	}
	for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++)
		if (gather_rows(report, kind, err) < 0)
			return -1;
	return 0;
}

void summaries_free(struct summaries *report)
{
	for (size_t i = 0; i < report->count; i++)
		summary_free(&report->hosts[i]);
	for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++)
		free(report->rows[kind].items);
	free(report->hosts);
}
