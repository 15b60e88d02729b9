/* Use over a period, summed up for each account, group and pool, and for them all. */
#pragma once

#include "cli/history/host_load.h"

#define PLOT_POINTS 120

enum usage_kind {
	USAGE_ACCOUNT,
	USAGE_GROUP,
	USAGE_POOL,
	USAGE_HOST,
	USAGE_KIND_COUNT
};

enum usage_count {
	COUNT_LOGINS,
	COUNT_REFUSALS,
	COUNT_KILLS,
	COUNT_THROTTLES,
	COUNT_ENDED,
	COUNT_REFUSED_LOGINS,
	COUNT_WOULD_REFUSE,
	COUNT_WOULD_KILL,
	COUNT_KINDS
};

/* The shares of the accounts, in percent, for which limits are suggested. */
#define SHARE_COUNT 2
extern const int usage_shares[SHARE_COUNT];

/* Figures are in bytes, percent of one core, and processes. A limit of 0 is none. */
struct usage {
	char *name;
	const char *host;
	size_t number; /* of an account: its place among those of all hosts */
	int64_t counts[COUNT_KINDS];
	int64_t cpu; /* hundredths of a second */
	int64_t active_seconds;
	double read, written;	     /* bytes from and to storage */
	int64_t peak[FIGURE_COUNT];  /* of several accounts: of their sum */
	int64_t limit[FIGURE_COUNT]; /* the latest */
	bool trial;		     /* those were not enforced */
	float plot[FIGURE_COUNT][PLOT_POINTS], limit_plot[FIGURE_COUNT][PLOT_POINTS];
	bool limit_hit[FIGURE_COUNT][PLOT_POINTS]; /* that limit refused or killed */
	int64_t last_hit_time;
	char last_hit[160];

	/* Of several accounts. */
	struct usage **members;
	size_t member_count;
	size_t measured; /* the members that have samples */
	int64_t served[SHARE_COUNT][FIGURE_COUNT];
	float (*timeline)[FIGURE_COUNT];
	const struct host_load *load; /* of a host */
};

/* Of one host. Limits hold on each host by itself, so no figure is summed over hosts. */
struct summary {
	const struct host_store *store;
	int64_t from, to;
	int64_t step; /* seconds, of a timeline */
	struct host_load load;
	/* Only to plot: the whole host, with its load for processes, and the accounts' part. */
	struct usage whole, part;
	struct usage_list {
		struct usage **items; /* in name order */
		size_t count;
	} of[USAGE_KIND_COUNT];
};

struct summaries {
	struct summary *hosts;
	size_t count;
	int64_t from, to;
	struct usage_list rows[USAGE_KIND_COUNT]; /* theirs, by name and then by host */
};

/* Groups and pools take a look-up of each account, and are as they are here and today. */
MUST_CHECK int summaries_take(struct summaries *report, struct archive *archive, bool with_groups,
			      struct error *err);
void summaries_free(struct summaries *report);
#define AUTO_SUMMARIES __attribute__((cleanup(summaries_free)))

/* In nanoseconds. Forged records can add up to more than fits. */
static inline int64_t usage_cpu_time(const struct usage *usage)
{
	return MIN(usage->cpu, INT64_MAX / (SECOND / 100)) * (SECOND / 100);
}

/* The peaks of the members that have samples, from the lowest up. The caller frees them. */
int64_t *usage_sorted_peaks(const struct usage *set, enum sample_figure figure);

enum setting_id figure_setting(enum sample_figure figure);
struct short_text figure_text(enum sample_figure figure, int64_t number);

/* Of a suggested limit: exact, so that it can go into a policy. */
struct short_text figure_limit_text(enum sample_figure figure, int64_t limit);

/* The report as one HTML page, which has no script and loads nothing. */

/* A file is replaced in one step. "-" is standard output. */
MUST_CHECK int page_save(const struct summaries *report, const struct selection *selection,
			 const char *path, struct error *err);

/* The plots, as inline SVG. The page's style sheet colours them. */

/* Use over time, with axes and a title. Of summary->whole, with summary->part in front. */
void plot_timeline(FILE *out, const struct summary *summary, const struct usage *usage,
		   enum sample_figure figure);

/* The same, small enough for a table's cell. */
void plot_spark(FILE *out, const struct usage *usage, enum sample_figure figure);

/* The members' peaks from the lowest up, against the limits that would have served. */
void plot_peaks(FILE *out, const struct usage *set, enum sample_figure figure);
