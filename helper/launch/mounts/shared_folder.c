/*
 * The shared folder holds the mounts that a sandbox's logins have in common. It is a small tmpfs at
 * the root of a mount namespace that no process lives in. Each login takes its own copies from
 * there, so it gets the policy's present walls around the same files, and the host's mount table
 * stays clean.
 */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

static int go_to_shared_folder(const struct builder *b)
{
	return setns(b->walls->shared.fds[SHARED_FOLDER_NS], CLONE_NEWNS);
}

/* Returns `result` and its errno, unless the way back fails. */
static int come_back(const struct builder *b, int result)
{
	int saved = errno;

	if (setns(b->ticket->fds[TICKET_MOUNT_NS], CLONE_NEWNS) < 0)
		return -1;
	errno = saved;
	return result;
}

static int create(struct builder *b)
{
	int *namespace = &b->walls->shared.fds[SHARED_FOLDER_NS];
	AUTO_CLOSE int root = mount_new(
		"tmpfs", MOUNT_OPTIONS("source", "sandlock", "mode", "0700", "size", "16m"),
		MOUNT_INERT);

	if (root < 0 || unshare(CLONE_NEWNS) < 0)
		return -1;
	*namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	return *namespace < 0 || mount_attach(root, AT_FDCWD, "/") < 0 ? -1 : take_fd(&root);
}

int shared_folder_open(struct builder *b)
{
	if (b->shared_folder >= 0)
		return 0;
	if (b->walls->shared.fds[SHARED_FOLDER_NS] < 0)
		b->shared_folder = come_back(b, create(b));
	else if (go_to_shared_folder(b) == 0)
		b->shared_folder = come_back(b, open("/", O_PATH | O_CLOEXEC));
	return b->shared_folder < 0 ? fail_errno(b->err, "cannot reach the sandbox's shared mounts")
				    : 0;
}

int shared_folder_keep(struct builder *b, int mount, const char *name)
{
	AUTO_CLOSE int place = path_make_dir(b->shared_folder, name, 0700);

	if (place < 0 || go_to_shared_folder(b) < 0)
		return -1;
	return come_back(b, mount_attach(mount, place, ""));
}

int shared_folder_clone(struct builder *b, const char *path)
{
	return go_to_shared_folder(b) < 0 ? -1 : come_back(b, mount_clone(b->shared_folder, path));
}

int shared_folder_show(struct builder *b, const char *path, int place)
{
	AUTO_CLOSE int mount = shared_folder_clone(b, path);

	return mount < 0 || mount_restrict(mount, "", MOUNT_SEALED) < 0
		       ? -1
		       : mount_attach(mount, place, "");
}

bool shared_folder_holds(const struct builder *b, const char *name)
{
	AUTO_CLOSE int fd = path_open(b->shared_folder, name, O_PATH, RESOLVE_NO_XDEV);

	return fd < 0 && errno == EXDEV;
}
