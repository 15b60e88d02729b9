/* Tables for people. Every cell is escaped; colour goes only to a terminal. */
#pragma once

#include "cli/inventory/inventory.h"
#include "lib/base/text.h"

struct table {
	struct libscols_table *scols;
	struct libscols_line *line;
	size_t next_cell;
	bool failed; /* so that only table_print() needs checking */
};

/* A heading that starts with '>' is aligned right, and one with '?' is left out. NULL ends them. */
void table_start(struct table *table, const char *const *headings);
void table_row(struct table *table);

/* Fills the next cell of the row. `colour` may be NULL. */
void table_cell(struct table *table, const char *colour, const char *format, ...) PRINTF_LIKE(3, 4);

/* Prints the table, and releases it. */
MUST_CHECK int table_print(struct table *table, FILE *out, struct error *err);

/* The colour for a use that nears its limit, or NULL. */
const char *table_pressure(int64_t use, int64_t limit);

/* The cells NAME and STATE, with which a sandbox's row starts. */
void table_sandbox_row(struct table *table, const struct target *target);

/* 9M, 50% or 12: an amount of one of the budget's settings. */
struct short_text table_figure(enum setting_id id, int64_t number);

/* A cell such as "9M/512M", or "9M" without a limit, for one of the budget's settings. */
void table_use_cell(struct table *table, enum setting_id id, int64_t use, int64_t limit);

/* 1.4s, 2m5s. */
struct short_text table_cpu_time(int64_t nanoseconds);

/* A duration, without the units that are too small to matter beside it. */
struct short_text table_age(int64_t seconds);
