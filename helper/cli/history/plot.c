/* Plots. Write errors show when the page is closed. */
#include "cli/history/usage.h"

#define put(...) ((void)fprintf(out, __VA_ARGS__))

/* The area within the axes. */
#define WIDTH 300
#define HEIGHT 120
#define SPARK_HEIGHT 24
#define GRID_LINES 4
#define TIME_LABELS 3

static const char *plot_title(enum sample_figure figure)
{
	return figure == FIGURE_MEMORY ? "Memory" : figure == FIGURE_CPU ? "CPU" : "Processes";
}

static double highest(const struct usage *usage, enum sample_figure figure)
{
	double top = 1;

	for (size_t i = 0; i < PLOT_POINTS; i++)
		top = MAX(top, MAX(usage->plot[figure][i], usage->limit_plot[figure][i]));
	return top;
}

/* Any use at all shows. */
static int height_of(double value, double top, int height)
{
	return value <= 0 ? 0 : MAX((int)(value / top * height + 0.5), 1);
}

/* One unit across for each point, and upwards from 0. */
static void put_series(FILE *out, const struct usage *usage, enum sample_figure figure, double top,
		       int height)
{
	int last = 0, run = 0;

	put("<path class=\"use f%d\" d=\"M0 0", figure);
	for (size_t i = 0; i <= PLOT_POINTS; i++, run++) {
		int y = i < PLOT_POINTS ? height_of(usage->plot[figure][i], top, height) : 0;

		if (y == last)
			continue;
		put("h%dV%d", run, -y);
		last = y;
		run = 0;
	}
	put("\"/><path class=\"cap\" d=\"");
	/* While an account is idle, its limit is taken to stay. */
	last = 0;
	for (size_t i = 0; i <= PLOT_POINTS; i++) {
		int y = i == PLOT_POINTS ? 0
			: usage->plot[FIGURE_PROCESSES][i] > 0
				? height_of(usage->limit_plot[figure][i], top, height)
				: last;

		if (last && y != last)
			put("H%zu", i);
		if (y && y != last)
			put("M%zu %d", i, -y);
		last = y;
	}
	put("\"/><path class=\"hit\" d=\"");
	for (size_t i = 0; i < PLOT_POINTS; i++)
		if (usage->limit_hit[figure][i])
			put("M%zu.5 0V%d", i, -height);
	put("\"/>");
}

void plot_spark(FILE *out, const struct usage *usage, enum sample_figure figure)
{
	put("<svg class=\"spark\" viewBox=\"0 %d %d %d\" aria-hidden=\"true\">", -SPARK_HEIGHT - 1,
	    PLOT_POINTS, SPARK_HEIGHT + 2);
	put_series(out, usage, figure, highest(usage, figure), SPARK_HEIGHT);
	put("</svg>");
}

/* Opens the figure, and returns the value at its top. */
static double put_axes(FILE *out, enum sample_figure figure, double most, const char *title,
		       const char *caption)
{
	int64_t step = figure == FIGURE_MEMORY ? MIB : figure == FIGURE_CPU ? 25 : 1;
	int lines;

	for (int i = 0; (double)(step * GRID_LINES) < most; i++)
		step = figure == FIGURE_PROCESSES && i % 3 == 1 ? step / 2 * 5 : step * 2;
	lines = MAX((int)((most + (double)step - 1) / (double)step), 1);
	put("<figure><figcaption><b>%s</b> %s</figcaption><svg viewBox=\"-46 %d %d %d\" "
	    "role=\"img\" "
	    "aria-label=\"%s\">",
	    title, caption, -HEIGHT - 16, WIDTH + 52, HEIGHT + 36, title);
	for (int i = 0; i <= lines; i++)
		put("<path class=\"grid\" d=\"M0 %dh%d\"/><text x=\"-6\" y=\"%d\" "
		    "text-anchor=\"end\">%s</text>",
		    -i * HEIGHT / lines, WIDTH, 3 - i * HEIGHT / lines,
		    i ? figure_text(figure, i * step).text : "0");
	return (double)(step * lines);
}

static void put_label(FILE *out, int index, int last, const char *text)
{
	put("<text x=\"%d\" y=\"15\" text-anchor=\"%s\">%s</text>", index * WIDTH / last,
	    index == 0	    ? "start"
	    : index == last ? "end"
			    : "middle",
	    text);
}

void plot_timeline(FILE *out, const struct summary *summary, const struct usage *usage,
		   enum sample_figure figure)
{
	const bool of_host = usage == &summary->whole;
	int64_t span = summary->to - summary->from;
	char caption[64];
	double top;

	text_format(caption, sizeof(caption), "peak %s",
		    figure_text(figure, usage->peak[figure]).text);
	top = put_axes(out, figure, highest(usage, figure),
		       of_host && figure == FIGURE_PROCESSES ? "Load" : plot_title(figure),
		       caption);
	for (int i = 0; i <= TIME_LABELS; i++)
		put_label(out, i, TIME_LABELS,
			  archive_time(summary->from + span * i / TIME_LABELS,
				       span > 4 * HISTORY_DAY	? "%-d %b"
				       : span > HISTORY_DAY / 2 ? "%a %R"
								: "%R")
				  .text);
	put("<g transform=\"scale(%g 1)\"><g%s>", (double)WIDTH / PLOT_POINTS,
	    of_host ? " class=\"whole\"" : "");
	put_series(out, usage, figure, top, HEIGHT);
	put("</g>");
	if (of_host)
		put_series(out, &summary->part, figure, top, HEIGHT);
	put("</g></svg></figure>\n");
}

void plot_peaks(FILE *out, const struct usage *set, enum sample_figure figure)
{
	AUTO_FREE int64_t *peaks = usage_sorted_peaks(set, figure);
	size_t count = set->measured, bars = MIN(count, WIDTH);
	int last_y = -HEIGHT;
	double top;

	if (!peaks || count == 0)
		return;
	top = put_axes(out, figure,
		       (double)MAX(peaks[count - 1], set->served[SHARE_COUNT - 1][figure]),
		       plot_title(figure), "each account's peak");
	put_label(out, 0, 1, "lightest account");
	put_label(out, 1, 1, "heaviest");
	put("<path class=\"use f%d\" d=\"M0 0", figure);
	for (size_t i = 1; i <= bars; i++) {
		int64_t peak = peaks[i * count / bars - 1];

		put("V%dH%zu", -height_of((double)peak, top, HEIGHT), i * WIDTH / bars);
	}
	put("V0\"/>");
	for (int i = 0; i < SHARE_COUNT; i++) {
		int y = height_of((double)set->served[i][figure], top, HEIGHT);

		/* Labels that would overlap stand side by side. */
		put("<path class=\"cap\" d=\"M0 %dh%d\"/><text class=\"note\" x=\"%d\" "
		    "y=\"%d\">%d%%: %s</text>",
		    -y, WIDTH, y - last_y < 12 ? 84 : 4, -y - 3, usage_shares[i],
		    figure_limit_text(figure, set->served[i][figure]).text);
		last_y = y;
	}
	put("</svg></figure>\n");
}
