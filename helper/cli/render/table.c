/* Tables for people, laid out by libsmartcols. */
#include "cli/render/table.h"

#include <inttypes.h>
#include <libsmartcols/libsmartcols.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/clock.h"

#define CELL_SIZE 1024
#define MINUTE 60
#define HOUR 3600
#define DAY 86400

static bool wants_colour(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(refusal && refusal[0]) && terminal &&
	       strcmp(terminal, "dumb") != 0;
}

void table_start(struct table *table, const char *const *headings)
{
	*table = (struct table){ .scols = scols_new_table() };
	/* Never cut to the terminal's width: a name that is cut short cannot be typed back. */
	table->failed = !table->scols ||
			scols_table_enable_colors(table->scols, wants_colour()) < 0 ||
			scols_table_set_termforce(table->scols, SCOLS_TERMFORCE_NEVER) < 0 ||
			scols_table_set_column_separator(table->scols, "  ") < 0;
	for (; !table->failed && *headings; headings++) {
		int flags = **headings == '>'	? SCOLS_FL_RIGHT
			    : **headings == '?' ? SCOLS_FL_HIDDEN
						: 0;

		table->failed =
			!scols_table_new_column(table->scols, *headings + (flags != 0), 0, flags);
	}
}

void table_row(struct table *table)
{
	table->line = table->failed ? NULL : scols_table_new_line(table->scols, NULL);
	table->failed = !table->line;
	table->next_cell = 0;
}

void table_cell(struct table *table, const char *colour, const char *format, ...)
{
	char raw[CELL_SIZE], text[CELL_SIZE];
	struct libscols_cell *cell;
	va_list args;

	if (table->failed)
		return;
	va_start(args, format);
	(void)vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	cell = scols_line_get_cell(table->line, table->next_cell++);
	table->failed = !cell ||
			scols_cell_set_data(cell, text_escape(text, sizeof(text), raw)) < 0 ||
			(colour && scols_cell_set_color(cell, colour) < 0);
}

int table_print(struct table *table, FILE *out, struct error *err)
{
	/* The cells are escaped already, and the library would escape our backslashes again. */
	bool failed = table->failed || scols_table_enable_noencoding(table->scols, true) < 0 ||
		      scols_table_set_stream(table->scols, out) < 0 ||
		      scols_print_table(table->scols) < 0;

	scols_unref_table(table->scols);
	return failed ? fail(err, "cannot lay out the table: out of memory") : 0;
}

const char *table_pressure(int64_t use, int64_t limit)
{
	if (limit == SETTING_OFF || use < limit - limit / 4)
		return NULL;
	return use < limit - limit / 10 ? "brown" : "red";
}

void table_sandbox_row(struct table *table, const struct target *target)
{
	static const char *const colours[TARGET_STATE_COUNT] = { [TARGET_PAUSED] = "cyan",
								 [TARGET_STOPPING] = "brown",
								 [TARGET_UNRESPONSIVE] = "red",
								 [TARGET_DEAD] = "red",
								 [TARGET_RUNNING] = "green" };

	table_row(table);
	table_cell(table, NULL, "%s", target_label(target).text);
	table_cell(table, colours[target->state], "%s", target_state_name(target->state));
}

struct short_text table_figure(enum setting_id id, int64_t number)
{
	struct short_text out;

	if (id == SET_MAX_MEMORY)
		return text_size(number);
	text_format(out.text, sizeof(out.text), "%" PRId64 "%s", number,
		    id == SET_MAX_CPU ? "%" : "");
	return out;
}

void table_use_cell(struct table *table, enum setting_id id, int64_t use, int64_t limit)
{
	if (limit == SETTING_OFF)
		table_cell(table, NULL, "%s", table_figure(id, use).text);
	else
		table_cell(table, table_pressure(use, limit), "%s/%s", table_figure(id, use).text,
			   table_figure(id, limit).text);
}

struct short_text table_cpu_time(int64_t nanoseconds)
{
	struct short_text out;

	if (nanoseconds >= MINUTE * SECOND)
		return table_age(nanoseconds / SECOND);
	text_format(out.text, sizeof(out.text), "%.1fs", (double)nanoseconds / SECOND);
	return out;
}

struct short_text table_age(int64_t seconds)
{
	return text_duration(seconds - seconds % (seconds >= DAY    ? HOUR
						  : seconds >= HOUR ? MINUTE
								    : 1));
}
