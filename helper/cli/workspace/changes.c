/* Finds a workspace's changes by comparing what the user sees with the workdir itself. */
#include "cli/workspace/changes.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/workspace/copy.h"
#include "lib/workspace/layer.h"
#include "lib/workspace/overlay.h"

struct walk {
	struct changes *changes;
	const char *account;
	char path[PATH_MAX];
	int depth;
};

static void compare_folders(struct walk *walk, int seen, int original);

static void problem(struct walk *walk)
{
	log_stderr("%s: left out %.200s: %s", walk->account, walk->path, strerror(errno));
	walk->changes->problems++;
}

/* A user can rename a folder with root's private files in it. That does not make them theirs. */
bool changes_is_visible(const struct rights *user, const struct change *change)
{
	mode_t mode = change->status.st_mode, needed = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;
	bool allowed;

	if (change->status.st_uid == user->uid || (mode & needed) == needed)
		return true;
	allowed = rights_borrow(user) == 0 &&
		  rights_allow(change->dir, change->name, S_ISDIR(mode) ? R_OK | X_OK : R_OK);
	if (rights_return(user) < 0)
		abort();
	return allowed;
}

static int links_are_same(int one, int other, const char *name)
{
	char ours[PATH_MAX], theirs[PATH_MAX];
	ssize_t length = readlinkat(one, name, ours, sizeof(ours));
	ssize_t other_length = readlinkat(other, name, theirs, sizeof(theirs));

	if (length < 0 || other_length < 0)
		return -1;
	return length == other_length && memcmp(ours, theirs, (size_t)length) == 0;
}

static int is_same(const struct change *change, int original, const struct stat *was)
{
	const struct stat *is = &change->status;

	if ((is->st_mode & S_IFMT) != (was->st_mode & S_IFMT))
		return 0;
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

	if (seen < 0)
		return errno == EXDEV ? 0 : -1;
	if (walk->depth == LAYER_MAX_DEPTH) {
		errno = ENAMETOOLONG;
		return -1;
	}
	walk->depth++;
	compare_folders(walk, seen, before);
	walk->depth--;
	return 0;
}

static int compare_entry(struct walk *walk, int seen, int original, const char *name)
{
	struct change change = { CHANGE_ADDED, walk->path, seen, name, { 0 } };
	struct changes *changes = walk->changes;
	struct stat was;
	int same;

	if (fstatat(seen, name, &change.status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -1;
	if (changes->user && !changes_is_visible(changes->user, &change))
		return 0;
	if (original >= 0 && fstatat(original, name, &was, AT_SYMLINK_NOFOLLOW) == 0) {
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

static int check_deleted(struct walk *walk, int seen, int original, const char *name)
{
	struct change change = { CHANGE_DELETED, walk->path, original, name, { 0 } };

	if (fstatat(seen, name, &change.status, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT)
		return 0;
	if (fstatat(original, name, &change.status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	return walk->changes->visit(&change, walk->changes->context);
}

static int is_real_name(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static bool is_staging(const struct walk *walk, int original, const char *name)
{
	return walk->depth == 0 && original >= 0 &&
	       strncmp(name, CHANGES_STAGING, strlen(CHANGES_STAGING)) == 0 &&
	       faccessat(original, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void each_name(struct walk *walk, int listed, int seen, int original,
		      int (*act)(struct walk *, int, int, const char *))
{
	AUTO_FREE struct dirent **names = NULL;
	int count = scandirat(listed, ".", &names, is_real_name, alphasort);
	size_t length = strlen(walk->path);

	if (count < 0)
		problem(walk);
	for (int i = 0; i < count; i++) {
		const char *name = names[i]->d_name;

		errno = ENAMETOOLONG;
		if (!is_staging(walk, original, name) &&
		    (!text_format(walk->path + length, sizeof(walk->path) - length, "%s%s",
				  length ? "/" : "", name) ||
		     act(walk, seen, original, name) < 0))
			problem(walk);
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
	compare_folders(&(struct walk){ .changes = changes, .account = account }, top, -1);
}

int changes_open_parent(int top, const char *path)
{
	char folder[PATH_MAX];

	text_format(folder, sizeof(folder), "%.*s.", (int)(basename(path) - path), path);
	return open_folder(top, folder);
}

int changes_prepare(struct error *err)
{
	if ((geteuid() != 0 && mount_unshare_user() < 0) || mount_unshare() < 0)
		return fail_errno(err, "cannot make a mount namespace to read the workspace in");
	return 0;
}

/* The work must stay collectable after the course's folder has been cleared away. */
static int open_original(const struct workspace *ws, bool stored, struct error *err)
{
	int fd = path_open(AT_FDCWD, ws->workdir, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	char empty[PATH_MAX + 16];

	if (fd < 0 && errno == ENOENT && stored) {
		log_stderr("%s: %s is gone, so only what was written in the workspace is left",
			   ws->account, ws->workdir);
		text_format(empty, sizeof(empty), "%s/nothing", ws->path);
		fd = path_make_dir(AT_FDCWD, empty, 0700);
	}
	return fd < 0 ? fail_errno(err, "cannot open %s", ws->workdir) : fd;
}

int changes_walk(struct workspace *ws, struct changes *changes, struct error *err)
{
	struct walk walk = { .changes = changes, .account = ws->account };
	int stored = record_read(ws, err);
	AUTO_CLOSE int original = stored < 0 ? -1 : open_original(ws, stored, err), seen = -1;

	if (original < 0 || (stored && (seen = overlay_inspect(ws, original, err)) < 0))
		return -1;
	compare_folders(&walk, stored ? seen : original, original);
	return 0;
}
