/* The report as one HTML page, which has no script and loads nothing. */
#pragma once

#include "cli/history/usage.h"

/* A file is replaced in one step. "-" is standard output. */
MUST_CHECK int page_save(const struct summary *summary, const struct selection *selection,
			 const char *path, struct error *err);

/* The plots, as inline SVG. The page's style sheet colours them. */

/* Use over time, with axes and a title. */
void plot_timeline(FILE *out, const struct summary *summary, const struct usage *usage,
		   enum sample_figure figure);

/* The same, small enough for a table's cell. */
void plot_spark(FILE *out, const struct usage *usage, enum sample_figure figure);

/* The members' peaks from the lowest up, against the limits that would have served. */
void plot_peaks(FILE *out, const struct usage *set, enum sample_figure figure);

const char *plot_title(enum sample_figure figure);
