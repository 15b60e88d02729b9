/* What stands in the way of applying a workspace's changes to its folder. */
#include "cli/workspace/conflicts.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "cli/workspace/changes.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/workspace/layer.h"

struct search {
	const struct clearance *clearance;
	const char *account;
	int folder, upper;
	int64_t made;	   /* the workspace */
	const char *above; /* the path of the folder whose contents are being judged, or "" */
	size_t found;
};

static bool is_newer(const struct search *search, struct timespec time)
{
	return clock_of(time) > search->made;
}

static void report(struct search *search, const char *path, const char *what)
{
	log_stderr("%s: %.200s%s%.200s %s", search->account, search->above,
		   *search->above ? "/" : "", path, what);
	search->found++;
}

/* An entry of the folder that the commit would replace or delete. */
static int judge_loss(const struct change *was, void *context)
{
	struct search *search = context;
	char path[PATH_MAX];

	text_format(path, sizeof(path), "%s%s%s", search->above, *search->above ? "/" : "",
		    was->path);
	if (was->closed || denied_paths_cover(&search->clearance->denied, path) ||
	    !changes_is_visible(&search->clearance->user, was->dir, was->name))
		report(search, was->path, "would be lost, and was never theirs to read");
	else if (!S_ISDIR(was->status.st_mode) && is_newer(search, was->status.st_ctim))
		report(search, was->path, "has changed in the folder too");
	return 0;
}

/* The overlay marks what it has copied up. So this file was in the folder once. */
static bool was_copied_up(const struct search *search, const char *path)
{
	AUTO_CLOSE int file = path_open(search->upper, path, O_PATH, RESOLVE_NO_SYMLINKS);
	const char *mark = geteuid() == 0 ? "trusted.overlay.origin" : "user.overlay.origin";

	return file >= 0 && getxattr(path_of_fd(file).text, mark, NULL, 0) >= 0;
}

static int judge_change(const struct change *change, void *context)
{
	struct search *search = context;
	AUTO_CLOSE int parent = changes_open_parent(search->folder, change->path), inside = -1;
	struct changes contents = { .visit = judge_loss, .context = search };
	struct change was = {
		.path = change->path, .dir = parent, .name = change->name, .closed = change->closed
	};

	if (change->closed && change->kind == CHANGE_ADDED) {
		report(search, change->path, "would be put where they have no access");
		return 0;
	}
	/* Beneath a folder that is new, or that takes a file's place. */
	if (parent < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
	if (change->kind == CHANGE_ADDED) {
		if (fstat(parent, &was.status) < 0)
			return -1;
		if (is_newer(search, was.status.st_mtim) && was_copied_up(search, change->path) &&
		    !S_ISDIR(change->status.st_mode))
			report(search, change->path, "may have been deleted from the folder");
		return 0;
	}
	if (fstatat(parent, was.name, &was.status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    judge_loss(&was, search) < 0)
		return -1;
	if (!S_ISDIR(was.status.st_mode))
		return 0;
	inside = path_open(parent, was.name, O_PATH | O_DIRECTORY,
			   RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	if (inside < 0)
		return -1;
	search->above = change->path;
	changes_walk_tree(inside, search->account, &contents);
	search->above = "";
	search->found += contents.problems;
	return 0;
}

static int open_upper(struct workspace *ws, struct layer *layer, int64_t *made, struct error *err)
{
	AUTO_CLOSE int stored = record_lock(ws, err);
	struct statx status;
	int upper;

	if (stored < 0 || layer_open(layer, stored, err) < 0)
		return -1;
	if (statx(stored, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
	    !(status.stx_mask & STATX_BTIME))
		return fail(
			err,
			"the file system of %s does not say when it was made; export it instead",
			ws->path);
	*made = status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
	upper = openat(layer->fd, "upper", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return upper < 0 ? fail_errno(err, "cannot open the changes in %s", ws->path) : upper;
}

int conflicts_check(struct workspace *ws, const struct clearance *clearance, int folder,
		    struct error *err)
{
	struct search search = { clearance, ws->account, folder, .above = "" };
	struct changes changes = { .clearance = clearance,
				   .visit = judge_change,
				   .context = &search };
	AUTO_LAYER struct layer layer = { .fd = -1 };
	AUTO_CLOSE int upper = search.upper = open_upper(ws, &layer, &search.made, err);

	if (upper < 0 || changes_walk(ws, &changes, err) < 0)
		return -1;
	if (search.found + changes.problems + changes.withheld == 0)
		return 0;
	return fail(err, "nothing of %s was committed; export the workspace and merge it by hand",
		    ws->account);
}
