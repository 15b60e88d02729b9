/* The layer that makes readable files editable, and keeps private ones private. */
#include "lib/workspace/skeleton.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/workspace/copy.h"
#include "lib/workspace/layer.h"

#define COPY_ROOM (256 * MIB)

struct skeleton {
	const struct rights *user;
	bool privileged;
	int64_t room;
	size_t left_out;
	char failed[NAME_MAX + 1];
};

static int fill(struct skeleton *s, int from, int to, int depth);

/* Editors and make would otherwise take every file for new. */
static int dress(int fd, const struct stat *like, mode_t extra)
{
	const struct timespec times[] = { like->st_atim, like->st_mtim };

	return fchmod(fd, (like->st_mode & 0777) | extra) < 0 ? -1 : futimens(fd, times);
}

static int add_folder(struct skeleton *s, int from, int to, const char *name,
		      const struct stat *status, int depth)
{
	AUTO_CLOSE int source =
		path_open(from, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	AUTO_CLOSE int folder = -1;

	/* An overlay does not show what is mounted inside its folder. */
	if (source < 0)
		return errno == EXDEV || errno == ENOENT ? 0 : -1;
	folder = path_make_dir(to, name, 0700);
	if (folder < 0 || (depth < LAYER_MAX_DEPTH && fill(s, source, folder, depth + 1) < 0))
		return -1;
	return dress(folder, status, S_IRWXU);
}

/* With the metacopy mark, the overlay takes the owner from here and the data from below. */
static int add_file(struct skeleton *s, int from, int to, const char *name,
		    const struct stat *status)
{
	mode_t extra = S_IRUSR | S_IWUSR | (rights_allow(from, name, X_OK) ? S_IXUSR : 0);
	AUTO_CLOSE int file = -1;

	if (!s->privileged && status->st_size > s->room) {
		s->left_out++;
		return 0;
	}
	file = openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file < 0)
		return -1;
	if (s->privileged) {
		if (ftruncate(file, status->st_size) < 0 ||
		    fsetxattr(file, "trusted.overlay.metacopy", "", 0, 0) < 0)
			return -1;
	} else {
		s->room -= status->st_size;
		if (copy_contents(from, name, file) < 0)
			return -1;
	}
	return dress(file, status, extra);
}

/*
 * An empty stand-in that is root's. The overlay reads with root's rights, so without it a folder
 * that the user made their own while it was public would still open once it is private.
 */
static int add_barrier(struct skeleton *s, int to, const char *name, const struct stat *status)
{
	AUTO_CLOSE int fd = -1;

	if (rights_return(s->user) < 0)
		return -1;
	if (S_ISDIR(status->st_mode)) {
		fd = path_make_dir(to, name, 0700);
		if (fd >= 0 && fsetxattr(fd, "trusted.overlay.opaque", "y", 1, 0) < 0)
			return -1;
	} else {
		fd = openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	}
	return fd < 0 ? -1 : rights_borrow(s->user);
}

static int add(struct skeleton *s, int from, int to, const char *name, int depth)
{
	struct stat status;
	bool own, folder;

	/* EACCES: a folder that can be listed but not entered. */
	if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == EACCES ? 0 : -1;
	folder = S_ISDIR(status.st_mode);
	own = status.st_uid == s->user->uid;
	/* A user namespace cannot copy up a file with other ids, and shows those as nobody's. */
	if (own && !s->privileged)
		own = status.st_gid == s->user->gid && rights_allow(from, name, W_OK);
	if (!folder && (own || !S_ISREG(status.st_mode)))
		return 0;
	if (rights_allow(from, name, folder ? R_OK | X_OK : R_OK))
		return folder ? add_folder(s, from, to, name, &status, depth)
			      : add_file(s, from, to, name, &status);
	/* Also for a folder that can be entered but not listed: its files cannot be judged. */
	return own || !s->privileged ? 0 : add_barrier(s, to, name, &status);
}

static int fill(struct skeleton *s, int from, int to, int depth)
{
	AUTO_CLOSEDIR DIR *list = path_list(from);
	struct dirent *entry;

	while (list && (entry = path_next(list))) {
		if (add(s, from, to, entry->d_name, depth) == 0)
			continue;
		if (!s->failed[0])
			text_format(s->failed, sizeof(s->failed), "%s", entry->d_name);
		return -1;
	}
	return errno ? -1 : 0;
}

int skeleton_build(int lower, const struct rights *user, size_t *left_out, struct error *err)
{
	struct skeleton s = { .user = user, .privileged = geteuid() == 0, .room = COPY_ROOM };
	AUTO_CLOSE int mount = mount_new("tmpfs", MOUNT_OPTIONS("mode", "0777"), MOUNT_INERT);

	if (mount < 0 || rights_borrow(user) < 0 || fill(&s, lower, mount, 0) < 0 ||
	    rights_return(user) < 0)
		return fail_errno(err, "cannot make the workdir's files editable%s%s",
				  s.failed[0] ? ", at " : "", s.failed);
	*left_out = s.left_out;
	return take_fd(&mount);
}
