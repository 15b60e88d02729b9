/*
 * Disks and file servers that the host may unmount. That reaches only a copy which has the same
 * place in a mount that follows the host. Any other would keep the device in use. So each of those
 * is put on a place of ours, named after its device, which the supervisor deletes once the host
 * has unmounted that. Deleting a mount point takes no privilege, and detaches it in every
 * namespace.
 */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/spec/path.h"

#define PLACES "removable"

/* Not what every login needs, nor an automounter's shares, for which see shares.c. */
static bool has_to_stay(const struct builder *b, const struct mount_row *row)
{
	for (const struct mount_row *above = row->parent; above; above = above->parent)
		if (above->is_autofs)
			return true;
	return path_within(b->spec->account.home, row->point) ||
	       (path_is_system_folder(row->point) && !path_within(row->point, "/run"));
}

/* The source of a disk or a share is a path, and that of a file system in memory a mere word. */
static bool is_removable(const struct builder *b, const struct mount_row *copy)
{
	bool found = false;

	if (!strchr(copy->source, '/') || !copy->point[1])
		return false;
	FOR_EACH_MOUNT(row, &b->host_mounts) {
		if (row->device_number != copy->device_number)
			continue;
		if (has_to_stay(b, row))
			return false;
		found = true;
	}
	return found;
}

int removable_note(struct builder *b)
{
	if (!b->has_mounts)
		return 0;
	if (mount_table_read_own(&b->host_mounts) < 0)
		return fail_errno(b->err, "cannot read the table of mounts");
	b->has_removable = spec_number(b->spec, SET_FS_NOEXEC);
	FOR_EACH_MOUNT(row, &b->host_mounts)
		b->has_removable = b->has_removable || is_removable(b, row);
	/* Its namespace starts as a copy of this one, which still follows the host. */
	return b->has_removable ? shared_folder_open(b) : 0;
}

/* Its mount point, as a path in the file system that holds that. */
static void find_place(const struct mount_row *row, char place[PATH_MAX])
{
	const struct mount_row *parent = row->parent;

	text_format(place, PATH_MAX, "%s %s%s", parent->device, parent->root[1] ? parent->root : "",
		    row->point + (parent->point[1] ? strlen(parent->point) : 0));
}

static bool is_let_go_already(const struct builder *b, const struct mount_row *copy)
{
	char own[PATH_MAX], hosts[PATH_MAX];

	if (!copy->parent || text_starts(copy->parent->root, "/" PLACES "/"))
		return true;
	find_place(copy, own);
	FOR_EACH_MOUNT(row, &b->host_mounts) {
		if (!copy->parent->follows_host || !row->parent ||
		    row->device_number != copy->device_number)
			continue;
		find_place(row, hosts);
		if (strcmp(own, hosts) == 0)
			return true;
	}
	return false;
}

/* Only the supervisor's descriptor leads into the folder, so its mode opens it to nobody else. */
static int clone_place(struct builder *b, const char *device, bool is_folder)
{
	AUTO_CLOSE int folder = path_make_dir(b->shared_folder, PLACES, 0777), place = -1;
	char path[64];

	text_format(path, sizeof(path), PLACES "/%s%s", device, is_folder ? "" : ".file");
	if (folder < 0 || builder_show_supervisor(b, SHARED_REMOVABLE, folder) < 0 ||
	    (place = mount_point_make(b->shared_folder, path, 0, is_folder ? S_IFDIR : S_IFREG)) <
		    0)
		return -1;
	return shared_folder_clone(b, path);
}

/* A mount that is covered, or that could not be reached without its server, stays as it is. */
static int move_to_place(struct builder *b, const struct mount_row *row)
{
	AUTO_CLOSE int top = path_open_cached(AT_FDCWD, row->point), copy = -1, place = -1;
	struct statx status;

	if (top < 0 ||
	    statx(top, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MNT_ID, &status) <
		    0 ||
	    status.stx_mnt_id != row->id)
		return 0;
	if ((copy = mount_clone(top, "")) < 0 && mount_source_is_gone(errno))
		return 0;
	/* ENOENT: the host has removed the mount point meanwhile. */
	if ((copy < 0 || (place = clone_place(b, row->device, S_ISDIR(status.stx_mode))) < 0 ||
	     mount_restrict(place, "", MOUNT_SEALED) < 0 ||
	     builder_replace(b, place, top, "") < 0 || mount_attach(copy, place, "") < 0) &&
	    errno != ENOENT)
		return fail_errno(b->err, "cannot prepare %s for the host to unmount it",
				  row->point);
	return 0;
}

/* Moving a mount gives those beneath it new ids. */
static int deepest_first(const void *a, const void *b)
{
	return strcmp(((const struct mount_row *)b)->point, ((const struct mount_row *)a)->point);
}

int removable_let_go(struct builder *b)
{
	AUTO_MOUNT_TABLE struct mount_table own = { 0 };
	AUTO_FREE struct mount_row *chosen = NULL;
	size_t count = 0;

	/* In a user namespace, the host's mounts cannot be moved. */
	if (!b->has_removable || geteuid() != 0 || b->walls->ipc_uncounted)
		return 0;
	if (mount_table_read_own(&own) < 0 || !(chosen = calloc(own.count + 1, sizeof(*chosen))))
		return fail_errno(b->err, "cannot read the table of mounts");
	FOR_EACH_MOUNT(row, &own)
		if (is_removable(b, row) && !is_let_go_already(b, row))
			chosen[count++] = *row;
	qsort(chosen, count, sizeof(*chosen), deepest_first);
	for (size_t i = 0; i < count; i++)
		if (move_to_place(b, &chosen[i]) < 0)
			return -1;
	return 0;
}
