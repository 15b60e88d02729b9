/* The whole host over a report's period: the chosen accounts' use beside everything else's. */
#pragma once

#include "cli/history/past.h"

#define WORST_HOURS 5

/* The first two are also indexes of a host_state. */
enum lead {
	LEAD_CPU,
	LEAD_MEMORY,
	LEAD_IO,
	LEAD_COUNT
};

/* A minute, or a few in a long period. */
struct host_step {
	struct host_state host;
	float own[LEAD_IO]; /* the chosen accounts' part */
	uint64_t covered;   /* a bit for each sixtieth of it that has a sample */
	double idle_change; /* of the memory that idle sandboxes hold */
};

struct worst_hour {
	int64_t time, minute; /* of its start, and of its worst step */
	struct host_step worst;
	struct leader {
		const char *user; /* NULL if no account used any */
		char command[16];
		double amount;
	} leaders[LEAD_COUNT];
};

struct host_load {
	int64_t from, to, step;
	struct host_step *steps;
	int64_t last_step, last_memory;	      /* of the account that is being added */
	struct worst_hour hours[WORST_HOURS]; /* the worst first */
	size_t hour_count;
	double other_cpu, other_memory; /* seconds, and the most bytes */
};

static inline size_t host_load_steps(const struct host_load *load)
{
	return (size_t)((load->to - load->from) / load->step) + 1;
}

/* What everything else used; -1 if that is not known. */
static inline float host_step_other(const struct host_step *step, enum lead lead)
{
	return step->host.of[lead] < 0 ? -1 : MAX(step->host.of[lead] - step->own[lead], 0);
}

/* False for want of memory. Set `last_step` to -1 before each account's samples. */
bool host_load_start(struct host_load *load, int64_t from, int64_t to, int64_t step);
void host_load_add(struct host_load *load, const struct history_sample *sample, bool idle);
void host_load_finish(struct host_load *load, const struct host_store *store);

/* A row of the table of the worst hours. Its cells are not escaped yet. */
struct worst_row {
	char cells[8][NAME_MAX + 64];
};

struct worst_row worst_row(const struct worst_hour *hour);
json_object *worst_describe(const struct worst_hour *hour);
