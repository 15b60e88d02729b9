/* What stands in the way of applying a workspace's changes to its folder. */
#include <fcntl.h>

#include "cli/workspace/actions.h"
#include "cli/workspace/transfer.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/state/workspace/baseline.h"
#include "lib/state/workspace/record.h"

#define COPIES "/var/tmp/sandlock-replaced.XXXXXX"

struct search {
	const struct read_access *read_access;
	const char *account;
	int folder;
	struct baseline baseline;
	const char *above; /* the path of the folder whose contents are being judged, or "" */
	size_t found;
	/* Only without a baseline: when the workspace was made, and where files are saved. */
	int64_t made;
	char saved_in[sizeof(COPIES)];
	struct transfer saved;
};

static void report(struct search *search, const char *path, const char *what)
{
	log_stderr("%s: %.200s%s%.200s %s", search->account, search->above,
		   *search->above ? "/" : "", path, what);
	search->found++;
}

/* Without a baseline there are only times, which may lie. So what they let go is kept. */
static int judge_by_time(struct search *search, struct change was, const char *path)
{
	if (clock_of(was.status.st_ctim) > search->made)
		return 1;
	if (search->saved.top < 0 &&
	    (!mkdtemp(search->saved_in) ||
	     (search->saved.top = open(search->saved_in, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0))
		return -1;
	was.path = path;
	return transfer_entry(&was, &search->saved);
}

/* An entry of the folder that the commit would replace or delete. */
static int judge_removal(const struct change *was, void *context)
{
	struct search *search = context;
	char path[PATH_MAX];
	int changed = 0;

	text_format(path, sizeof(path), "%s%s%s", search->above, *search->above ? "/" : "",
		    was->path);
	if (was->closed || denied_paths_cover(&search->read_access->denied, path) ||
	    !changes_is_visible(&search->read_access->user, was->dir, was->name))
		report(search, was->path, "would be lost, and was never theirs to read");
	else if (!S_ISDIR(was->status.st_mode))
		changed = search->made
				  ? judge_by_time(search, *was, path)
				  : !baseline_matches(&search->baseline, path, &was->status, false);
	if (changed > 0)
		report(search, was->path, "has changed in the folder too");
	return MIN(changed, 0);
}

static int judge_change(const struct change *change, void *context)
{
	struct search *search = context;
	AUTO_CLOSE int parent = changes_open_parent(search->folder, change->path), inside = -1;
	struct changes contents = { .visit = judge_removal, .context = search };
	struct change was = {
		.path = change->path, .dir = parent, .name = change->name, .closed = change->closed
	};

	if (change->closed && change->kind == CHANGE_ADDED) {
		report(search, change->path, "would be put where they have no access");
		return 0;
	}
	/* These three are from beneath a folder that is new, or that takes a file's place. */
	if (parent < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
		return -1;
	if (change->kind == CHANGE_ADDED) {
		if (!S_ISDIR(change->status.st_mode) &&
		    baseline_find(&search->baseline, change->path))
			report(search, change->path, "may have been deleted from the folder");
		return 0;
	}
	if (parent < 0 || fstatat(parent, was.name, &was.status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    judge_removal(&was, search) < 0)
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

static int read_baseline(struct workspace *ws, struct search *search, struct error *err)
{
	AUTO_CLOSE int stored = record_lock(ws, err);
	struct statx status;
	int found;

	if (stored < 0)
		return -1;
	found = baseline_read(&search->baseline, stored);
	if (found < 0)
		return fail_errno(err, "cannot read %s/" BASELINE, ws->path);
	/* Failing that too, all that would be replaced counts as changed. */
	if (!found && statx(stored, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 &&
	    status.stx_mask & STATX_BTIME)
		search->made = status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
	return 0;
}

static void search_free(struct search *search)
{
	baseline_free(&search->baseline);
	transfer_free(&search->saved);
	fd_close(&search->saved.top);
}

int conflicts_check(struct workspace *ws, const struct read_access *read_access, int folder,
		    struct error *err)
{
	__attribute__((cleanup(search_free))) struct search search = {
		read_access, ws->account, folder, .above = "", .saved_in = COPIES, .saved.top = -1
	};
	struct changes changes = { .read_access = read_access,
				   .visit = judge_change,
				   .context = &search };

	if (read_baseline(ws, &search, err) < 0 || changes_walk(ws, &changes, err) < 0)
		return -1;
	if (search.saved.top >= 0) {
		if (syncfs(search.saved.top) < 0)
			return fail_errno(err, "cannot write in %s", search.saved_in);
		log_stderr(
			"%s: the workspace does not record what the folder held at first, so the "
			"files to be replaced or deleted were copied to %s",
			ws->account, search.saved_in);
	}
	if (search.found + changes.problems + changes.withheld == 0)
		return 0;
	return fail(err, "nothing of %s was committed; export the workspace and merge it by hand",
		    ws->account);
}
