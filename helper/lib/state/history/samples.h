/* An account's use over time: records of 16 bytes, in the host's byte order. */
#pragma once

#include "lib/state/history/store.h"

enum sample_figure {
	FIGURE_MEMORY,
	FIGURE_CPU,
	FIGURE_PROCESSES,
	FIGURE_COUNT
};

struct history_sample {
	int64_t time; /* of its end */
	/* True: the figures are the limits from now on, with 0 for none and CPU in percent. */
	bool limits;
	bool enforced; /* of limits */
	int seconds;   /* of use: how long it covers, from 1 to 255 */
	/* The most bytes, the hundredths of a second of CPU time, and the most processes. */
	int64_t of[FIGURE_COUNT];
};

/* To a file that is open with O_RDWR | O_APPEND. -1 with errno set on failure. */
MUST_CHECK int history_sample_append(int fd, const struct history_sample *sample);
bool history_sample_next(struct history_reader *reader, struct history_sample *sample);
