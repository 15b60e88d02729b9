/*
 * fs_base = "full": a mount tree that holds nothing but what is allowed. Landlock cannot let / be
 * listed without every folder beneath it, and before Linux 7.1 it does not govern sockets. Here
 * the other folders and sockets are not there to be reached. The rules still apply on top.
 */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

#define OWN "own"

/* The own folders hold sockets and lock files. They last as long as the sandbox. */
static int provide_own(struct builder *b)
{
	AUTO_CLOSE int mount = -1;

	if (store_holds(b, OWN))
		return 0;
	mount = mount_new("tmpfs",
			  MOUNT_OPTIONS("source", "tmpfs", "size", "16m", "nr_inodes", "4096"),
			  MOUNT_INERT);
	return mount < 0 ? -1 : store_keep(b, mount, OWN);
}

/* One that is for the account alone is the account's. */
static int make_own(struct builder *b, const struct grant *grant, const char *path)
{
	uid_t owner = grant->mode & S_IRWXO ? 0 : b->user.uid;

	if (provide_own(b) < 0 || (mkdirat(b->store, path, 0) < 0 && errno != EEXIST) ||
	    (geteuid() == 0 && fchownat(b->store, path, owner, grant->group, 0) < 0))
		return -1;
	return fchmodat(b->store, path, grant->mode, 0);
}

static int clone_own(struct builder *b, const struct grant *grant)
{
	AUTO_CLOSE int mount = -1;
	char path[64];

	text_format(path, sizeof(path), OWN "/%s", grant->in_store);
	if (make_own(b, grant, path) < 0)
		return -1;
	mount = store_clone(b, path);
	if (mount < 0 || landlock_allow_file(b->ticket->fds[TICKET_LANDLOCK], mount, true,
					     grant->rights & b->handled.files) < 0)
		return -1;
	return take_fd(&mount);
}

/* The nearest grant around the one at `index` that has a mount, or NULL. */
static const struct grant *find_outer(const struct grants *grants, size_t index)
{
	for (size_t i = index; i-- > 0;)
		if (grants->items[i].mount >= 0 &&
		    path_within(grants->items[index].path, grants->items[i].path))
			return &grants->items[i];
	return NULL;
}

/* Files cannot be linked or renamed from one mount to another, so there are as few as possible. */
static bool needs_mount(const struct grant *grant, const struct grant *outer)
{
	return !outer || outer->in_store || grant->in_store ||
	       (grant->writable && !outer->writable);
}

static int clone_grant(struct builder *b, struct grant *grant)
{
	grant->mount = grant->in_store ? clone_own(b, grant) : mount_clone(grant->fd, "");
	if (grant->mount < 0)
		return -1;
	if (grant->writable || grant->in_store)
		return noexec_mark(b, grant->mount);
	return mount_restrict(grant->mount, "", MOUNT_ATTR_RDONLY);
}

static int attach_grant(int root, const struct grant *grant, const struct grant *outer)
{
	AUTO_CLOSE int place = -1;

	if (outer && outer->in_store)
		place = mount_point_make(outer->mount, grant->path + strlen(outer->path), 0111,
					 grant->folder ? S_IFDIR : S_IFREG | 0444);
	else
		place = path_open(root, grant->path + 1, O_PATH, RESOLVE_NO_SYMLINKS);
	/* An own folder is a convenience, and a read-only home may have no place for it. */
	if (place < 0 && outer && grant->in_store)
		return 0;
	return place < 0 ? -1 : mount_attach(grant->mount, place, "");
}

int tree_build(struct builder *b, const char *cwd)
{
	struct grants *grants = &b->grants;
	AUTO_CLOSE int skeleton = -1;
	int root = -1;

	if (store_open(b) < 0)
		return -1;
	grants_sort(grants);
	for (size_t i = 0; i < grants->count; i++) {
		struct grant *grant = &grants->items[i];

		if (needs_mount(grant, find_outer(grants, i)) && clone_grant(b, grant) < 0)
			return fail_errno(b->err, "fs_base: cannot prepare %s", grant->path);
		if (grant->mount >= 0 && strcmp(grant->path, "/") == 0)
			root = grant->mount;
	}
	if (root < 0 && (root = skeleton = skeleton_create(b, cwd)) < 0)
		return -1;
	/* Before Linux 6.15, nothing can be mounted on a tree that is not attached. */
	if (mount_attach(root, AT_FDCWD, "/") < 0)
		return fail_errno(b->err, "fs_base: cannot mount the sandbox's root folder");
	for (size_t i = 0; i < grants->count; i++) {
		const struct grant *grant = &grants->items[i];

		if (grant->mount >= 0 && strcmp(grant->path, "/") != 0 &&
		    attach_grant(root, grant, find_outer(grants, i)) < 0)
			return fail_errno(b->err, "fs_base: cannot mount %s", grant->path);
	}
	/* Whoever enters the namespace starts at the topmost mount on its root. */
	if (setns(b->ticket->fds[TICKET_MOUNT_NS], CLONE_NEWNS) < 0)
		return fail_errno(b->err, "fs_base: cannot enter the sandbox's root folder");
	return 0;
}
