/*
 * Automounted shares. When one expires, the kernel drops what the sandbox has mounted on it, and
 * the Landlock rules in it. It then returns as the host has it, or in a private mount not at all.
 * So a share that would come back different is kept in use, as a shell's working folder would keep
 * it. The descriptors that do so lie unread in a socket, which the supervisor holds for the login.
 */
#include "launch/mounts/mounts.h"
#include "lib/base/message.h"
#include "lib/base/path.h"

static bool is_share(const struct mount_row *row)
{
	return row->parent && row->parent->is_autofs;
}

/* The share's name in its automounter's folder, wherever that folder or the entry is mounted. */
static const char *key_of(const struct mount_row *share)
{
	const char *beneath = share->point + strlen(share->parent->point);

	return *beneath || !share->parent->root[1] ? beneath : share->parent->root;
}

static const struct mount_row *find_on_host(const struct mount_table *host,
					    const struct mount_row *share)
{
	const char *key = key_of(share);

	FOR_EACH_MOUNT(row, host)
		if (is_share(row) && strcmp(row->parent->device, share->parent->device) == 0 &&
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
	return share->parent->follows_host && !share->parent->root[1] &&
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
		const struct mount_row *on_host =
			is_share(share) ? find_on_host(host, share) : NULL;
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
	AUTO_MOUNT_TABLE struct mount_table own = { 0 }, host = { 0 };
	bool has_autofs = false, has_shares = false;

	FOR_EACH_MOUNT(row, &b->host_mounts)
		has_autofs |= row->is_autofs;
	if (has_autofs && mount_table_read_own(&own) < 0)
		return fail_errno(b->err, "cannot read the table of mounts");
	FOR_EACH_MOUNT(row, &own)
		has_shares |= is_share(row);
	if (has_shares && mount_table_read(&host, b->host_table) < 0)
		return fail_errno(b->err, "cannot read the host's table of mounts");
	return has_shares ? hold(b, &own, &host) : 0;
}
