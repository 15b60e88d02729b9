/*
 * An allow-list's mount tree, which holds nothing but what is allowed. Landlock does not govern
 * links, modes, times or extended attributes, nor sockets before Linux 7.1. Here the closed files
 * are not there to be reached, and the readable ones are on read-only mounts. The rules still apply
 * on top, except under `containers`.
 */
#include "launch/landlock/rules.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

#define OWN "own"

/* The own folders hold sockets and lock files. They last as long as the sandbox. */
static int provide_own(struct builder *b)
{
	AUTO_CLOSE int mount = -1;

	if (shared_folder_holds(b, OWN))
		return 0;
	mount = mount_new("tmpfs",
			  MOUNT_OPTIONS("source", "tmpfs", "size", "16m", "nr_inodes", "4096"),
			  MOUNT_INERT);
	return mount < 0 || builder_show_supervisor(b, SHARED_OWN, mount) < 0
		       ? -1
		       : shared_folder_keep(b, mount, OWN);
}

/* A folder that is closed to others belongs to the account; the rest are root's. */
static int make_own(struct builder *b, const struct grant *grant, const char *path)
{
	uid_t owner = grant->mode & S_IRWXO ? 0 : b->user.uid;

	if (provide_own(b) < 0 || (mkdirat(b->shared_folder, path, 0) < 0 && errno != EEXIST) ||
	    (geteuid() == 0 && fchownat(b->shared_folder, path, owner, grant->group, 0) < 0))
		return -1;
	return fchmodat(b->shared_folder, path, grant->mode, 0);
}

static int clone_own(struct builder *b, const struct grant *grant)
{
	AUTO_CLOSE int mount = -1;
	char path[64];

	text_format(path, sizeof(path), OWN "/%s", grant->in_shared_folder);
	if (make_own(b, grant, path) < 0)
		return -1;
	mount = shared_folder_clone(b, path);
	if (mount < 0 || ruleset_allow(b, mount, grant->rights) < 0)
		return -1;
	return take_fd(&mount);
}

/* The rule sits on the folder around the place, and so holds for whatever is mounted there. */
static int clone_server(struct builder *b, const struct grant *grant)
{
	const char *name = basename(grant->path);
	AUTO_CLOSE int places = -1, place = -1, mount = -1;
	char path[PATH_MAX];

	if (!shared_folder_holds(b, SERVERS_FOLDER) &&
	    ((places = mount_point_folder()) < 0 || mount_propagate(places, MS_SHARED) < 0 ||
	     shared_folder_keep(b, places, SERVERS_FOLDER) < 0))
		return -1;
	text_format(path, sizeof(path), SERVERS_FOLDER "/%s/%s", name, name);
	place = mount_point_make(b->shared_folder, path, 0755,
				 grant->server->use == ALLOW_ONE_SOCKET ? S_IFSOCK | 0666
									: S_IFDIR | 0755);
	*strrchr(path, '/') = '\0';
	if (place < 0 || (mount = shared_folder_clone(b, path)) < 0 ||
	    mount_propagate(mount, MS_SLAVE) < 0 || mount_restrict(mount, "", MOUNT_SEALED) < 0 ||
	    ruleset_allow(b, mount, grant->rights) < 0)
		return -1;
	b->walls->shared.state.shows_servers = true;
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
static bool needs_mount(const struct builder *b, const struct grant *grant,
			const struct grant *outer)
{
	return !outer || outer->in_shared_folder || grant->in_shared_folder ||
	       (grant->writable && !outer->writable) ||
	       (builder_opens_containers(b) && grant->rights & ~outer->rights & FS_WRITE_FILE);
}

/* Read-only stops no writing to a device, nor to what the host mounts there later. */
static int hold_without_landlock(struct builder *b, const struct grant *grant)
{
	if (grant->rights & FS_WRITE_FILE)
		return containers_keep_covers(b, grant);
	return mount_restrict(grant->mount, "", MOUNT_ATTR_NODEV) < 0
		       ? -1
		       : mount_propagate(grant->mount, MS_PRIVATE);
}

static int clone_grant(struct builder *b, struct grant *grant)
{
	if (grant->server)
		return grant->mount = clone_server(b, grant);
	grant->mount = grant->in_shared_folder ? clone_own(b, grant) : mount_clone(grant->fd, "");
	if (grant->mount < 0 && !grant->in_shared_folder && mount_source_is_gone(errno)) {
		ticket_warn(b->ticket,
			    "the allow-list: %s is unmounted or unbindable, and stays closed",
			    grant->path);
		return 0;
	}
	if (grant->mount < 0 ||
	    (builder_opens_containers(b) && hold_without_landlock(b, grant) < 0))
		return -1;
	fd_close(&grant->fd);
	return mount_restrict(grant->mount, "",
			      grant->writable || grant->in_shared_folder ? noexec_flags(b)
									 : MOUNT_ATTR_RDONLY);
}

/* It takes the place of what the outer grant's mount has brought along. */
static int attach_inner(struct builder *b, const struct grant *grant, const struct grant *outer)
{
	AUTO_CLOSE int place = -1;

	if (outer->in_shared_folder)
		place = mount_point_make(outer->mount, grant->path + strlen(outer->path), 0111,
					 grant->folder ? S_IFDIR : S_IFREG | 0444);
	else
		place = rights_open(&b->user, AT_FDCWD, grant->path, O_PATH, RESOLVE_NO_SYMLINKS);
	/* An own folder is a convenience, and a read-only home may have no place for it. */
	if (place < 0 && grant->in_shared_folder)
		return 0;
	/* The host has removed or unmounted it meanwhile. */
	if (place < 0 && errno == ENOENT)
		return 0;
	return place < 0 ? -1 : builder_replace(b, grant->mount, place, "");
}

static int clone_grants(struct builder *b)
{
	for (size_t i = 0; i < b->grants.count; i++) {
		struct grant *grant = &b->grants.items[i];

		if ((grant->in_shared_folder || grant->server) && shared_folder_open(b) < 0)
			return -1;
		if (needs_mount(b, grant, find_outer(&b->grants, i)) && clone_grant(b, grant) < 0)
			return fail_errno(b->err, "the allow-list: cannot prepare %s", grant->path);
	}
	return 0;
}

/* Before Linux 6.15, nothing can be mounted on a tree that is not attached. */
static int make_root(struct builder *b, const char *cwd)
{
	const struct grants *grants = &b->grants;
	bool whole = strcmp(grants->items[0].path, "/") == 0;
	AUTO_CLOSE int root = whole ? -1 : skeleton_create(b, cwd);
	int top;

	if ((!whole && root < 0) || containers_underlay(b) < 0)
		return -1;
	top = whole ? grants->items[0].mount : root;
	/* What lies beneath may no longer follow the host, and would keep its devices in use. */
	if (mount_attach(top, AT_FDCWD, "/") < 0 ||
	    (b->has_removable && !builder_opens_containers(b) && mount_drop_beneath(top) < 0))
		return fail_errno(b->err, "the allow-list: cannot mount the sandbox's root folder");
	if (whole)
		return 0;
	for (size_t i = 0; i < grants->count; i++) {
		const struct grant *grant = &grants->items[i];
		AUTO_CLOSE int place = -1;

		if (grant->mount < 0 || find_outer(grants, i))
			continue;
		place = path_open(root, grant->path + 1, O_PATH, RESOLVE_NO_SYMLINKS);
		if (place < 0 || mount_attach(grant->mount, place, "") < 0)
			return fail_errno(b->err, "the allow-list: cannot mount %s", grant->path);
	}
	return 0;
}

int tree_build(struct builder *b, const char *cwd)
{
	struct grants *grants = &b->grants;

	if (!builder_limits_writing(b))
		return containers_copy_root(b);
	grants_sort(grants);
	if (grants->count == 0)
		return fail(b->err, "the allow-list has nothing, and the host has no /proc");
	if (clone_grants(b) < 0 || make_root(b, cwd) < 0)
		return -1;
	/* Whoever enters the namespace starts at the topmost mount on its root. */
	if (setns(b->ticket->fds[TICKET_MOUNT_NS], CLONE_NEWNS) < 0)
		return fail_errno(b->err, "the allow-list: cannot enter the sandbox's root folder");
	for (size_t i = 0; i < grants->count; i++) {
		const struct grant *grant = &grants->items[i];
		const struct grant *outer = grant->mount < 0 ? NULL : find_outer(grants, i);

		if (outer && attach_inner(b, grant, outer) < 0)
			return fail_errno(b->err, "the allow-list: cannot mount %s", grant->path);
	}
	return 0;
}
