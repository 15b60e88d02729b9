/* What an account and its host used between two past times. */
#pragma once

#include "cli/history/archive.h"
#include "lib/state/history/samples.h"

#define MINUTE 60
#define HOUR 3600

/* With `idle` the sample is made up, for the time that a sandbox slept between two real ones. */
typedef void sample_visitor(struct history_sample *sample, bool idle, void *context);

/*
 * Visits all the account's samples; or, unless `around` is 0, those near that time. With no
 * archive, what is skipped goes unsaid.
 */
void past_visit(struct archive *archive, const struct host_store *store, const char *account,
		int64_t around, sample_visitor *visit, void *context);

/* In percent of one core, in bytes, and in percent. Each is -1 if it was not recorded. */
enum host_figure {
	HOST_CPU,
	HOST_MEMORY,
	HOST_LOAD,
	HOST_PRESSURE, /* on the CPU, and then on memory and on I/O */
	HOST_CORES = HOST_PRESSURE + 3,
	HOST_MEMORY_SIZE,
	HOST_FIGURE_COUNT
};

/* The host, as the samples of a short time show it: the mean of its CPU use, and the peaks. */
struct host_state {
	float of[HOST_FIGURE_COUNT];
	float cpu_seconds; /* the weight of that mean */
};

#define HOST_UNKNOWN ((struct host_state){ .of = { -1, -1, -1, -1, -1, -1, -1, -1 } })

/* Inline, as a term's report calls it ten million times for each host. */
static inline void host_state_add(struct host_state *host, const struct history_sample *sample,
				  int64_t seconds)
{
	const int64_t *detail = sample->detail;
	const int64_t peaks[HOST_FIGURE_COUNT] = {
		[HOST_MEMORY] = detail[DETAIL_AVAILABLE] < 0
					? -1
					: detail[DETAIL_HOST_MEMORY] - detail[DETAIL_AVAILABLE],
		detail[DETAIL_LOAD],
		detail[DETAIL_CPU_PRESSURE],
		detail[DETAIL_MEMORY_PRESSURE],
		detail[DETAIL_IO_PRESSURE],
		detail[DETAIL_CORES],
		detail[DETAIL_HOST_MEMORY]
	};

#pragma GCC unroll 8
	for (enum host_figure figure = HOST_MEMORY; figure < HOST_FIGURE_COUNT; figure++)
		host->of[figure] = MAX(host->of[figure], (float)peaks[figure]);
	if (detail[DETAIL_HOST_CPU] < 0)
		return;
	host->cpu_seconds += (float)seconds;
	host->of[HOST_CPU] += ((float)detail[DETAIL_HOST_CPU] - host->of[HOST_CPU]) *
			      (float)seconds / host->cpu_seconds;
}

/* Such as "12/0/3%", or "-". */
struct short_text host_pressure_text(const struct host_state *host);

/* A sample that reaches past either end counts in proportion. */
struct past_use {
	int64_t from, to;		   /* in: the first second and the last */
	struct host_state *host;	   /* in: it is added to */
	int64_t seconds;		   /* for which the sandbox is known to have been there */
	double cpu, read, written;	   /* seconds and bytes */
	int64_t memory, processes, logins; /* the most */
	bool detailed;			   /* false: its samples have no I/O, logins or command */
	struct history_sample limits;
	char command[16];
	double command_cpu;
};

void past_use_read(struct past_use *use, struct archive *archive, const struct host_store *store,
		   const char *account);
