/* The layer that makes readable files editable, and keeps private ones private. */
#include <fcntl.h>
#include <sys/xattr.h>

#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/base/selinux.h"
#include "lib/state/workspace/overlay.h"
#include "lib/state/workspace/tree.h"

#define COPY_ROOM (256 * MIB)

struct skeleton {
	const struct rights *user;
	const struct denied_paths *denied;
	bool privileged, barriers_only;
	int64_t room;
	size_t left_out;
	char path[PATH_MAX]; /* of the entry at hand */
};

static int fill(struct skeleton *s, int from, int to, int depth);

/* Without the times, editors and make would take every file for new. */
static int copy_mode_and_times(int fd, const struct stat *like, mode_t extra)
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
	return copy_mode_and_times(folder, status, S_IRWXU);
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
	return copy_mode_and_times(file, status, extra);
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
	if (s->barriers_only)
		return mknodat(to, name, SKELETON_BARRIER_MODE, 0) < 0 ? -1
								       : rights_borrow(s->user);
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
	if (s->privileged && denied_paths_cover(s->denied, s->path))
		return add_barrier(s, to, name, &status);
	if (!folder && (own || !S_ISREG(status.st_mode)))
		return 0;
	/* Also for a folder that can be entered but not listed: its files cannot be judged. */
	if (!rights_allow(from, name, folder ? R_OK | X_OK : R_OK))
		return s->privileged ? add_barrier(s, to, name, &status) : 0;
	if (folder)
		return add_folder(s, from, to, name, &status, depth);
	return s->barriers_only ? 0 : add_file(s, from, to, name, &status);
}

static int fill(struct skeleton *s, int from, int to, int depth)
{
	AUTO_CLOSEDIR DIR *list = path_list(from);
	size_t length = strlen(s->path);
	struct dirent *entry;

	while (list && (entry = path_next(list))) {
		text_format(s->path + length, sizeof(s->path) - length, "%s%s", length ? "/" : "",
			    entry->d_name);
		if (add(s, from, to, entry->d_name, depth) < 0)
			return -1;
		s->path[length] = '\0';
	}
	return errno ? -1 : 0;
}

static int build(struct skeleton *s, int lower, const char *aim, struct error *err)
{
	AUTO_CLOSE int mount = mount_new(
		"tmpfs", MOUNT_OPTIONS("mode", "0777", SELINUX_TOP("user_home_t")), MOUNT_INERT);
	int result = 0;

	s->privileged = geteuid() == 0;
	if (mount < 0 || rights_borrow(s->user) < 0 || (lower >= 0 && fill(s, lower, mount, 0) < 0))
		result = fail_errno(err, "cannot %s%s%.200s", aim, s->path[0] ? ", at " : "",
				    s->path);
	/* An export goes on to the next account after a failure. */
	if (rights_return(s->user) < 0)
		abort();
	return result < 0 ? -1 : take_fd(&mount);
}

int skeleton_build(int lower, const struct rights *user, const struct denied_paths *denied,
		   size_t *left_out, struct error *err)
{
	struct skeleton s = { .user = user, .denied = denied, .room = COPY_ROOM };
	int mount = build(&s, lower, "make the workdir's files editable", err);

	*left_out = s.left_out;
	return mount;
}

int skeleton_build_barriers(int lower, const struct rights *user, const struct denied_paths *denied,
			    struct error *err)
{
	struct skeleton s = { .user = user, .denied = denied, .barriers_only = true };

	return build(&s, lower, "tell which of the workdir's files are closed", err);
}
