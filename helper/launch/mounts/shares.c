/*
 * Automounted shares. When one expires, the kernel drops what the sandbox has mounted on it, and
 * the Landlock rules in it. It then returns as the host has it, or in a private mount not at all.
 * So a share that would come back different is kept in use, as a shell's working folder would keep
 * it. The descriptors that do so lie unread in a socket, which the supervisor holds for the login.
 */
#include "launch/mounts/mounts.h"
#include "lib/base/array.h"
#include "lib/base/message.h"
#include "lib/base/path.h"

#define MOUNT_TABLE "/proc/self/mountinfo"

/* A line of that table. */
struct mount_row {
	char *line;
	unsigned long id, parent_id;
	const char *device, *root, *point, *options;
	bool is_autofs, follows_host, has_children;
	const struct mount_row *autofs; /* the parent, if this is a share */
};

struct mount_table {
	struct mount_row *rows;
	size_t count;
	bool has_shares;
};

static void free_table(struct mount_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		free(table->rows[i].line);
	free(table->rows);
}

#define AUTO_TABLE __attribute__((cleanup(free_table)))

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

static int parse_row(struct mount_row *row)
{
	char *rest = row->line;

	row->id = strtoul(rest, &rest, 10);
	row->parent_id = strtoul(rest, &rest, 10);
	rest += strspn(rest, " ");
	row->device = next_word(&rest);
	row->root = next_word(&rest);
	row->point = next_word(&rest);
	row->options = next_word(&rest);
	errno = EPROTO;
	if (!rest)
		return -1;
	/* systemd has one in /proc on every host. */
	row->is_autofs = strstr(rest, "- autofs ") && !path_within(row->point, "/proc");
	row->follows_host = strstr(rest, "master:");
	return 0;
}

static void find_parents(struct mount_table *table)
{
	struct mount_row *end = table->rows + table->count;

	for (struct mount_row *row = table->rows; row < end; row++)
		for (struct mount_row *parent = table->rows; parent < end; parent++)
			if (parent->id == row->parent_id && parent != row) {
				parent->has_children = true;
				row->autofs = parent->is_autofs ? parent : NULL;
				table->has_shares |= parent->is_autofs;
				break;
			}
}

static int read_table(struct mount_table *table, FILE *in)
{
	bool has_autofs = false;

	while (in && ARRAY_GROW(table->rows, table->count)) {
		struct mount_row *row = &table->rows[table->count++];

		*row = (struct mount_row){ 0 };
		if (getline(&row->line, &(size_t){ 0 }, in) < 0) {
			free(table->rows[--table->count].line);
			if (has_autofs)
				find_parents(table);
			return feof(in) ? 0 : -1;
		}
		if (parse_row(row) < 0)
			return -1;
		has_autofs |= row->is_autofs;
	}
	return -1;
}

/* The share's name in its automounter's folder, wherever that folder or the entry is mounted. */
static const char *key_of(const struct mount_row *share)
{
	const char *beneath = share->point + strlen(share->autofs->point);

	return *beneath || !share->autofs->root[1] ? beneath : share->autofs->root;
}

static const struct mount_row *find_on_host(const struct mount_table *host,
					    const struct mount_row *share)
{
	const char *key = key_of(share);

	for (const struct mount_row *row = host->rows; row < host->rows + host->count; row++)
		if (row->autofs && strcmp(row->autofs->device, share->autofs->device) == 0 &&
		    strcmp(key_of(row), key) == 0)
			return row;
	return NULL;
}

/* Whether a wall or a grant would be lost with it. */
static bool bears_walls(const struct builder *b, const struct mount_row *share,
			const struct mount_row *on_host)
{
	for (size_t i = 0; i < b->grants.count; i++)
		if (path_within(b->grants.items[i].path, share->point))
			return true;
	return share->has_children || strcmp(share->device, on_host->device) != 0 ||
	       strcmp(share->root, on_host->root) != 0;
}

static bool returns_alike(const struct mount_row *share, const struct mount_row *on_host)
{
	return share->autofs->follows_host && !share->autofs->root[1] &&
	       strcmp(share->options, on_host->options) == 0;
}

/* Sets *fd, to -1 if the share may go. The login waits only for a share that it has used. */
static int open_share(struct builder *b, const struct mount_row *share,
		      const struct mount_row *on_host, int *fd)
{
	*fd = -1;
	if (bears_walls(b, share, on_host)) {
		*fd = rights_open(&b->user, b->host_root, on_host->point + 1, O_PATH,
				  RESOLVE_NO_SYMLINKS);
		return *fd < 0 ? -1 : 0;
	}
	if (!returns_alike(share, on_host))
		*fd = path_open_cached(b->host_root, on_host->point + 1);
	return 0;
}

static int hold(struct builder *b, const struct mount_table *own, const struct mount_table *host)
{
	struct message batch = { 0 };
	AUTO_CLOSE int sender = -1;

	for (size_t i = 0; i < own->count; i++) {
		const struct mount_row *share = &own->rows[i];
		const struct mount_row *on_host = share->autofs ? find_on_host(host, share) : NULL;
		int fd = -1;

		if (on_host && open_share(b, share, on_host, &fd) < 0)
			return fail_errno(b->err, "cannot keep %s mounted", on_host->point);
		if (fd >= 0)
			batch.fds[batch.fd_count++] = fd;
		if (batch.fd_count < (i + 1 < own->count ? MESSAGE_MAX_FDS : 1))
			continue;
		if ((sender < 0 && message_pair(&sender, &b->walls->shares) < 0) ||
		    message_send(sender, &batch, 0) < 0)
			return fail_errno(b->err, "cannot keep the automounted shares mounted");
		message_close_fds(&batch);
	}
	return 0;
}

/* Both go on showing the host's mounts as they are when they are used. */
int shares_note_host(struct builder *b)
{
	b->host_table = fopen(MOUNT_TABLE, "re");
	b->host_root = open("/", O_PATH | O_CLOEXEC);
	return b->host_root < 0 || (!b->host_table && errno != ENOENT)
		       ? fail_errno(b->err, "cannot open the host's table of mounts")
		       : 0;
}

int shares_hold(struct builder *b)
{
	AUTO_TABLE struct mount_table own = { 0 }, host = { 0 };
	AUTO_FCLOSE FILE *in = NULL;

	if (!b->has_mounts)
		return 0;
	in = fopen(MOUNT_TABLE, "re");
	if (read_table(&own, in) < 0 || (own.has_shares && read_table(&host, b->host_table) < 0))
		return fail_errno(b->err, "cannot read the table of mounts");
	return own.has_shares ? hold(b, &own, &host) : 0;
}
