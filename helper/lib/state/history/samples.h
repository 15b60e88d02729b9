/* An account's use over time: records of 16 bytes, in the host's byte order. */
#pragma once

#include "lib/state/history/store.h"

enum sample_figure {
	FIGURE_MEMORY,
	FIGURE_CPU,
	FIGURE_PROCESSES,
	FIGURE_COUNT
};

/* Each is -1 if it was not recorded. They keep 12 significant bits, and sizes are whole KiB. */
enum sample_detail {
	DETAIL_READ, /* bytes from and to storage */
	DETAIL_WRITTEN,
	DETAIL_HOST_CPU,     /* the mean, in percent of one core */
	DETAIL_AVAILABLE,    /* the least of the host's memory, in bytes */
	DETAIL_LOAD,	     /* the highest, in hundredths */
	DETAIL_CPU_PRESSURE, /* the highest, in percent */
	DETAIL_MEMORY_PRESSURE,
	DETAIL_IO_PRESSURE,
	DETAIL_LOGINS,
	DETAIL_CORES,
	DETAIL_HOST_MEMORY,
	DETAIL_IDLE_LOGINS, /* what the sandbox holds from then on, if it goes idle */
	DETAIL_IDLE_MEMORY,
	DETAIL_IDLE_PROCESSES,
	DETAIL_SANDBOX, /* a number below 4096 that tells it from the account's next */
	DETAIL_COUNT
};

struct history_sample {
	int64_t time; /* of its end */
	/* True: the figures are the limits from now on, with 0 for none and CPU in percent. */
	bool limits;
	bool enforced; /* of limits */
	int seconds;   /* of use: how long it covers, from 1 to 255 */
	/* The most bytes, the hundredths of a second of CPU time, and the most processes. */
	int64_t of[FIGURE_COUNT];
	int64_t detail[DETAIL_COUNT];
	char command[16]; /* the busiest, by a name that the user chose; or empty */
};

/* To a file that is open with O_RDWR | O_APPEND. -1 with errno set on failure. */
MUST_CHECK int history_sample_append(int fd, struct history_parts *written,
				     const struct history_sample *sample);
bool history_sample_next(struct history_reader *reader, struct history_sample *sample);
