/* Finds a workspace's changes by comparing what the user sees with the workdir itself. */
#include "cli/workspace/changes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

#include "launch/builder/userns.h"
#include "lib/base/acl.h"
#include "lib/base/log.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/state/workspace/layer.h"
#include "lib/state/workspace/overlay.h"
#include "lib/state/workspace/tree.h"

struct walk {
	struct changes *changes;
	const char *account;
	char path[PATH_MAX];
	int depth;
	struct inspection views; /* each is -1 if there is no stored workspace */
	bool closed;		 /* the folder's own entry at this path, or one above it */
};

static void compare_folders(struct walk *walk, int seen, int original);

static bool user_may(const struct rights *user, int dir, const char *name, int mode)
{
	bool allowed = rights_borrow(user) == 0 && rights_allow(dir, name, mode);

	if (rights_return(user) < 0)
		abort();
	return allowed;
}

/* The owner of a file could unlock it. The skeleton lets them do that to no folder. */
bool changes_is_visible(const struct rights *user, int dir, const char *name)
{
	AUTO_CLOSE int fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return false;
	if (status.st_uid == user->uid && !S_ISDIR(status.st_mode))
		return true;
	return user_may(user, fd, "", S_ISDIR(status.st_mode) ? R_OK | X_OK : R_OK);
}

static void problem(struct walk *walk, const char *cause)
{
	log_stderr("%s: left out %.200s: %s", walk->account, walk->path, cause);
	walk->changes->problems++;
}

/* That is no failure: the account does not have it either. */
static void withhold(struct walk *walk, const char *part, const char *cause)
{
	struct changes *changes = walk->changes;

	log_stderr("%s: left out %s%.200s: %s is closed to the account", walk->account, part,
		   walk->path, cause);
	changes->withheld++;
	if (changes->withhold)
		changes->withhold(walk->path, changes->context);
}

/* The entry at the walk's path in one of the views. */
static int open_in(const struct walk *walk, int view)
{
	return path_open(view, walk->path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
}

/* Whether an entry of the changes still takes its contents from the folder. */
static bool is_unwritten(int stored)
{
	return getxattr(path_of_fd(stored).text, "trusted.overlay.metacopy", NULL, 0) >= 0;
}

/* The overlay gives EIO for a file whose contents should lie in the folder, and do not. */
static int explain_lookup(struct walk *walk)
{
	AUTO_CLOSE int unfiltered = -1, stored = -1;

	if (errno != EIO || walk->views.upper < 0)
		return errno == ENOENT ? 0 : -1;
	if ((unfiltered = open_in(walk, walk->views.unfiltered)) >= 0) {
		withhold(walk, "", "it was never written, and its original");
		return 0;
	}
	stored = open_in(walk, walk->views.upper);
	problem(walk, is_unwritten(stored)
			      ? "it was never written, and its original is gone from the folder"
			      : strerror(EIO));
	return 0;
}

/* A folder of the user's may stand on one that has been closed. Its names are not told. */
static void note_closed_contents(struct walk *walk, int seen)
{
	AUTO_CLOSE int unfiltered = open_in(walk, walk->views.unfiltered);
	AUTO_CLOSEDIR DIR *list = unfiltered < 0 ? NULL : path_list(unfiltered);
	const struct dirent *entry;

	while (list && (entry = path_next(list)))
		if (faccessat(seen, entry->d_name, F_OK, AT_SYMLINK_NOFOLLOW) < 0 &&
		    errno == ENOENT) {
			withhold(walk, "part of ", "the folder that it came from");
			return;
		}
}

static bool is_closed(const struct walk *walk, int original, const char *name)
{
	const struct read_access *read_access = walk->changes->read_access;
	struct stat status;

	if (!read_access)
		return false;
	if (walk->closed || denied_paths_cover(&read_access->denied, walk->path))
		return true;
	if (original < 0 || fstatat(original, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	return !changes_is_visible(&read_access->user, original, name);
}

/* Whether the file has writers besides its owner, and each of them may read it too. */
static bool writers_may_read(const struct change *change)
{
	AUTO_CLOSE int file = openat(change->dir, change->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	mode_t writers = change->status.st_mode & (S_IWGRP | S_IWOTH);

	return file >= 0 && writers && !(writers << 1 & ~change->status.st_mode) &&
	       acl_writers_may_read(file);
}

static bool is_open(const struct walk *walk, const struct change *change)
{
	if (walk->views.seen < 0)
		return !change->closed;
	return !(change->status.st_mode == SKELETON_BARRIER_MODE && change->status.st_uid == 0) &&
	       changes_is_visible(&walk->changes->read_access->user, change->dir, change->name);
}

/*
 * Whether the entry is left out, which is then reported. What came into the folder during a login
 * keeps its owner among the changes, so the user's work can lie in what they may no longer read.
 */
static bool leave_out(struct walk *walk, const struct change *change, bool existed)
{
	AUTO_CLOSE int stored = -1;

	if (!walk->changes->read_access || is_open(walk, change))
		return false;
	if (walk->views.upper >= 0 && (stored = open_in(walk, walk->views.upper)) < 0 &&
	    errno != ENOENT) {
		problem(walk, strerror(errno));
	} else if (stored < 0) {
		if (walk->changes->whole || !existed)
			withhold(walk, "", "it");
	} else if (is_unwritten(stored)) {
		withhold(walk, "", "it");
	} else if (S_ISREG(change->status.st_mode) && !writers_may_read(change)) {
		problem(walk, "the account wrote to it, but may not read it");
	} else {
		/* In a folder, the barriers keep out whatever is closed. */
		return false;
	}
	return true;
}

static int links_are_same(int one, int other, const char *name)
{
	char ours[PATH_MAX], theirs[PATH_MAX];

	if (path_read_link(one, name, ours) < 0 || path_read_link(other, name, theirs) < 0)
		return -1;
	return strcmp(ours, theirs) == 0;
}

static int is_same(const struct change *change, int original, const struct stat *was)
{
	const struct stat *is = &change->status;

	if ((is->st_mode & S_IFMT) != (was->st_mode & S_IFMT))
		return 0;
	if (change->closed)
		return S_ISDIR(is->st_mode);
	if (S_ISLNK(is->st_mode))
		return links_are_same(change->dir, original, change->name);
	if (!S_ISREG(is->st_mode))
		return 1;
	if (!(is->st_mode & 0111) != !(was->st_mode & 0111))
		return 0;
	/* Nobody can set this time, so it is the very same file. */
	if (is->st_ino == was->st_ino && is->st_ctim.tv_sec == was->st_ctim.tv_sec &&
	    is->st_ctim.tv_nsec == was->st_ctim.tv_nsec)
		return 1;
	return copy_is_same(change->dir, original, change->name);
}

static int open_folder(int dir, const char *name)
{
	return path_open(dir, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

static int descend(struct walk *walk, const struct change *change, int original)
{
	AUTO_CLOSE int seen = open_folder(change->dir, change->name);
	AUTO_CLOSE int before = original < 0 ? -1 : open_folder(original, change->name);
	bool closed_above = walk->closed;

	if (seen < 0)
		return errno == EXDEV ? 0 : -1;
	if (walk->depth == LAYER_MAX_DEPTH) {
		errno = ENAMETOOLONG;
		return -1;
	}
	if (walk->views.seen >= 0 && (change->kind != CHANGE_NONE || walk->changes->whole))
		note_closed_contents(walk, seen);
	walk->depth++;
	walk->closed = change->closed;
	compare_folders(walk, seen, before);
	walk->closed = closed_above;
	walk->depth--;
	return 0;
}

static int compare_entry(struct walk *walk, int seen, int original, const char *name)
{
	struct change change = { CHANGE_ADDED, walk->path, seen, name, { 0 }, false };
	struct changes *changes = walk->changes;
	struct stat was;
	bool existed = original >= 0 && fstatat(original, name, &was, AT_SYMLINK_NOFOLLOW) == 0;
	int same;

	if (fstatat(seen, name, &change.status, AT_SYMLINK_NOFOLLOW) < 0)
		return explain_lookup(walk);
	change.closed = is_closed(walk, original, name);
	if (leave_out(walk, &change, existed))
		return 0;
	if (existed) {
		same = is_same(&change, original, &was);
		if (same < 0)
			return -1;
		change.kind = same ? CHANGE_NONE : CHANGE_MODIFIED;
	}
	if ((change.kind != CHANGE_NONE || changes->whole) &&
	    changes->visit(&change, changes->context) < 0)
		return -1;
	return S_ISDIR(change.status.st_mode) ? descend(walk, &change, original) : 0;
}

/* The overlay marks a deleted name with a device. */
static bool was_deleted_by_name(const struct walk *walk)
{
	AUTO_CLOSE int mark = open_in(walk, walk->views.upper);
	struct stat status;

	return mark >= 0 && fstat(mark, &status) == 0 && S_ISCHR(status.st_mode);
}

static int check_deleted(struct walk *walk, int seen, int original, const char *name)
{
	struct change change = { CHANGE_DELETED, walk->path, original, name, { 0 }, false };

	if (fstatat(seen, name, &change.status, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT)
		return 0;
	/* All of a closed folder is missing from the view, and not by the user's doing. */
	if (walk->closed && !was_deleted_by_name(walk))
		return 0;
	if (fstatat(original, name, &change.status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	change.closed = is_closed(walk, original, name);
	return walk->changes->visit(&change, walk->changes->context);
}

static int is_real_name(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* What a copy or a commit has left that was cut short, or is under way. */
static bool is_unfinished(const struct walk *walk, int original, const char *name)
{
	if (walk->depth == 0 && strcmp(name, LAYER_DRAFT) == 0) {
		log_stderr("%s: %s is left out: that name is reserved", walk->account, name);
		return true;
	}
	return walk->depth == 0 && original >= 0 && text_starts(name, CHANGES_STAGING) &&
	       faccessat(original, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void each_name(struct walk *walk, int listed, int seen, int original,
		      int (*act)(struct walk *, int, int, const char *))
{
	AUTO_FREE struct dirent **names = NULL;
	int count = scandirat(listed, ".", &names, is_real_name, alphasort);
	size_t length = strlen(walk->path);

	if (count < 0)
		problem(walk, strerror(errno));
	for (int i = 0; i < count; i++) {
		const char *name = names[i]->d_name;

		errno = ENAMETOOLONG;
		if (!is_unfinished(walk, original, name) &&
		    (!text_format(walk->path + length, sizeof(walk->path) - length, "%s%s",
				  length ? "/" : "", name) ||
		     act(walk, seen, original, name) < 0))
			problem(walk, strerror(errno));
		walk->path[length] = '\0';
		free(names[i]);
	}
}

/* original is -1 beneath a folder that is new. */
static void compare_folders(struct walk *walk, int seen, int original)
{
	each_name(walk, seen, seen, original, compare_entry);
	if (original >= 0)
		each_name(walk, original, seen, original, check_deleted);
}

void changes_walk_tree(int top, const char *account, struct changes *changes)
{
	struct walk walk = { .changes = changes, .account = account, .views = INSPECTION_INIT };

	compare_folders(&walk, top, -1);
}

int changes_open_parent(int top, const char *path)
{
	char folder[PATH_MAX];

	text_format(folder, sizeof(folder), "%.*s.", (int)(basename(path) - path), path);
	return open_folder(top, folder);
}

int changes_prepare(struct error *err)
{
	if (geteuid() != 0 && userns_enter() < 0)
		return fail_errno(err, "cannot read the workspace: %s", userns_refusal(errno));
	if (mount_unshare() < 0)
		return fail_errno(err, "cannot make a mount namespace to read the workspace in");
	return 0;
}

/* The work must stay collectable after the course's folder has been closed, or cleared away. */
static int open_original(struct walk *walk, const struct workspace *ws, bool stored,
			 struct error *err)
{
	const struct read_access *read_access = walk->changes->read_access;
	AUTO_CLOSE int fd = rights_open(&read_access->user, AT_FDCWD, ws->workdir,
					O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	bool gone = fd < 0 && errno == ENOENT && stored, refused = fd < 0 && path_is_refusal(errno);
	char empty[PATH_MAX + 16];

	if (fd < 0 && !gone && !(refused && stored))
		return fail_errno(err, "cannot open %s", ws->workdir);
	/* By its path: a login is given the folder only if the way to it is open too. */
	walk->closed = fd < 0 || read_access->unknown ||
		       !user_may(&read_access->user, AT_FDCWD, ws->workdir, R_OK | X_OK);
	/* What a file server has closed to the account, it may well have closed to root. */
	if (stored && walk->closed && (fd < 0 || path_is_remote(fd))) {
		text_format(empty, sizeof(empty), "%s/nothing", ws->path);
		fd_close(&fd);
		if ((fd = path_make_dir(AT_FDCWD, empty, 0700)) < 0)
			return fail_errno(err, "cannot make %s", empty);
	}
	if (walk->closed)
		log_stderr("%s: %s is %s, so only what was written in the workspace is left",
			   ws->account, ws->workdir,
			   gone			  ? "gone"
			   : read_access->unknown ? "taken as closed until the policy is mended"
						  : "closed to the account");
	return take_fd(&fd);
}

int changes_walk(struct workspace *ws, struct changes *changes, struct error *err)
{
	struct walk walk = { .changes = changes, .account = ws->account };
	AUTO_INSPECTION struct inspection views = INSPECTION_INIT;
	int stored = record_read(ws, err);
	AUTO_CLOSE int original = stored < 0 ? -1 : open_original(&walk, ws, stored, err);
	struct overlay overlay = { .workspace = *ws,
				   .user = &changes->read_access->user,
				   .denied = changes->read_access->denied,
				   .lower = original };

	if (original < 0 || (stored && overlay_inspect(&overlay, walk.closed, &views, err) < 0))
		return -1;
	if (geteuid() == 0 && !walk.closed && path_is_remote(original)) {
		AUTO_CLOSE int on_server = take_fd(&original);

		overlay.lower = on_server;
		if ((original = overlay_mount_original(&overlay, err)) < 0)
			return -1;
	}
	walk.views = views;
	if (stored || !walk.closed)
		compare_folders(&walk, stored ? views.seen : original, original);
	/* The account may well have had what is missing. */
	if (changes->read_access->unknown && (changes->whole || changes->withheld))
		changes->problems++;
	return 0;
}
