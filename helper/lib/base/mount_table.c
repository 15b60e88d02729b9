/* Reading a table of mounts. */
#include "lib/base/mount_table.h"

#include <search.h>
#include <sys/sysmacros.h>

#include "lib/base/array.h"
#include "lib/base/path.h"

void mount_table_free(struct mount_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		free(table->rows[i].line);
	free(table->rows);
}

/* The kernel writes a space, a tab, a newline and a backslash in octal. */
static char *next_word(char **rest)
{
	char *word = *rest ? strsep(rest, " ") : NULL, *to = word;

	for (const char *from = word; word && (*to++ = *from); from++)
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			to[-1] = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 |
					(from[3] - '0'));
			from += 3;
		}
	return word;
}

int mount_row_parse(struct mount_row *row)
{
	char *rest = row->line, *type, *colon;
	unsigned long major;

	row->id = strtoul(rest, &rest, 10);
	row->parent_id = strtoul(rest, &rest, 10);
	rest += strspn(rest, " ");
	row->device = next_word(&rest);
	row->root = next_word(&rest);
	row->point = next_word(&rest);
	row->options = next_word(&rest);
	errno = EPROTO;
	if (!rest || !(type = strstr(rest, "- ")))
		return -1;
	*type = '\0';
	row->follows_host = strstr(rest, "master:");
	rest = type + strlen("- ");
	row->type = next_word(&rest);
	row->source = next_word(&rest);
	row->type_options = rest;
	major = strtoul(row->device, &colon, 10);
	if (!rest || *colon != ':')
		return -1;
	row->device_number = makedev(major, strtoul(colon + 1, NULL, 10));
	/* systemd has one in /proc on every host. */
	row->is_autofs = strcmp(row->type, "autofs") == 0 && !path_within(row->point, "/proc");
	return 0;
}

static int compare_ids(const void *one, const void *other)
{
	const struct mount_row *a = one, *b = other;

	return (a->id > b->id) - (a->id < b->id);
}

static int find_parents(struct mount_table *table)
{
	struct mount_row *end = table->rows + table->count, *row = table->rows, **parent;
	void *by_id = NULL;
	bool whole;

	while (row < end && tsearch(row, &by_id, compare_ids))
		row++;
	whole = row == end;
	for (row = table->rows; row < end; row++) {
		parent = tfind(&(struct mount_row){ .id = row->parent_id }, &by_id, compare_ids);
		if (parent && *parent != row) {
			(*parent)->has_children = true;
			row->parent = *parent;
		}
	}
	tdestroy(by_id, keep_item);
	return whole ? 0 : -1;
}

int mount_table_read(struct mount_table *table, FILE *in)
{
	while (in && ARRAY_GROW(table->rows, table->count)) {
		struct mount_row *row = &table->rows[table->count++];

		*row = (struct mount_row){ 0 };
		if (getline(&row->line, &(size_t){ 0 }, in) < 0) {
			free(table->rows[--table->count].line);
			return feof(in) ? find_parents(table) : -1;
		}
		if (mount_row_parse(row) < 0)
			return -1;
	}
	return -1;
}

int mount_table_read_own(struct mount_table *table)
{
	AUTO_FCLOSE FILE *in = fopen(MOUNT_TABLE, "re");

	return mount_table_read(table, in);
}
