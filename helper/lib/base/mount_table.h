/* A table of mounts, as /proc has it. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "lib/base/util.h"

#define MOUNT_TABLE "/proc/self/mountinfo"

struct mount_row {
	char *line;
	unsigned long id, parent_id;
	const char *device, *root, *point, *options, *type, *source, *type_options;
	dev_t device_number;
	bool is_autofs, follows_host, has_children;
	const struct mount_row *parent; /* NULL if the table lacks it */
};

struct mount_table {
	struct mount_row *rows;
	size_t count;
};

/* Fills a row from its `line`, which is cut into words. -1 with EPROTO if that is malformed. */
MUST_CHECK int mount_row_parse(struct mount_row *row);

/* -1 with errno set on failure, and if `in` is NULL. The table has to be freed even then. */
MUST_CHECK int mount_table_read(struct mount_table *table, FILE *in);
MUST_CHECK int mount_table_read_own(struct mount_table *table);
void mount_table_free(struct mount_table *table);

#define AUTO_MOUNT_TABLE __attribute__((cleanup(mount_table_free)))
#define FOR_EACH_MOUNT(row, table)                                                                 \
	for (const struct mount_row *(row) = (table)->rows;                                        \
	     (row) < (table)->rows + (table)->count; (row)++)
