/* One frame of `top`: the order of its rows, and the table. */
#pragma once

#include "cli/history/archive.h"
#include "lib/base/host_use.h"

struct top_view {
	size_t sort; /* an index of the sort keys */
	bool reverse;
	bool past, with_hosts;
	size_t first, rows; /* the sandboxes shown */
	int columns;
	struct host_use host;
	struct pool_use *pools;
	size_t pool_count;
};

#define TOP_SORT_NAMES "cpu, memory, processes, logins, read, write, name"

/* Each chooses the order, by its name or its key. False if there is no such order. */
bool top_sort_by_name(struct top_view *view, const char *name);
bool top_sort_by_key(struct top_view *view, int key);

/* In the last hour, among the events that the supervisor holds. */
int64_t top_recent_kills(const struct report *report);

/* Fills the archive's inventory with that minute's sandboxes. Unless for JSON, prints the hosts. */
MUST_CHECK int top_read_past(struct archive *archive, int64_t at, struct error *err);

void top_sort(struct inventory *inventory, const struct top_view *view);
MUST_CHECK int top_print(const struct inventory *inventory, const struct top_view *view, FILE *out,
			 struct error *err);
