/*
 * Applying a workspace's changes to its folder. What the user sees rests on that folder, so it
 * cannot be read once the folder has begun to change. Hence two steps: all is copied to a staging
 * folder inside it, and then, after a mark in the workspace, moved into place. The second step can
 * be repeated until it is complete.
 */
#include <fcntl.h>
#include <string.h>

#include "cli/workspace/actions.h"
#include "cli/workspace/transfer.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/state/workspace/baseline.h"
#include "lib/state/workspace/record.h"
#include "lib/state/workspace/tool.h"

/*
 * In the staging folder: the new entries at their paths, the paths to delete, each with NUL, and a
 * baseline from before the search for conflicts.
 */
#define NEW "new"
#define DELETED "deleted"

struct commit {
	struct workspace *workspace;
	int folder;
	char staging[NAME_MAX + 1];
	struct transfer transfer;
	int deleted;
	struct baseline baseline;
	char path[PATH_MAX]; /* of the entry that is being deleted or replaced */
};

static int stage_change(const struct change *change, void *context)
{
	struct commit *commit = context;

	if (change->kind == CHANGE_DELETED)
		return fd_write_all(commit->deleted, change->path, strlen(change->path) + 1);
	if (geteuid() == 0)
		return publish_entry(change, &commit->transfer, commit->folder);
	return transfer_entry(change, &commit->transfer);
}

/* Where others may write in the folder, they could have put one of their own in its place. */
static int open_staging(const struct commit *commit)
{
	AUTO_CLOSE int staging = path_open(commit->folder, commit->staging, O_RDONLY | O_DIRECTORY,
					   RESOLVE_NO_SYMLINKS);
	struct stat status;

	if (staging < 0 || fstat(staging, &status) < 0)
		return -1;
	errno = EPERM;
	return status.st_uid == geteuid() && !(status.st_mode & 077) ? take_fd(&staging) : -1;
}

static int stage(struct commit *commit, const struct read_access *read_access, struct error *err)
{
	struct changes changes = { .read_access = read_access,
				   .visit = stage_change,
				   .context = commit };
	AUTO_CLOSE int staging = -1, new = -1, deleted = -1;
	struct rights owner = { 0 };
	struct stat folder;
	mode_t mask;
	int result;

	if (fstat(commit->folder, &folder) < 0 ||
	    mkdirat(commit->folder, commit->staging, 0700) < 0 ||
	    (staging = open_staging(commit)) < 0 || (new = path_make_dir(staging, NEW, 0700)) < 0 ||
	    (deleted = openat(staging, DELETED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) <
		    0 ||
	    baseline_take(staging, commit->folder, NULL) < 0)
		return fail_errno(err, "cannot write in %s", commit->workspace->workdir);
	if (conflicts_check(commit->workspace, read_access, commit->folder, err) < 0)
		return -1;
	owner.uid = folder.st_uid;
	owner.gid = folder.st_gid;
	commit->transfer = (struct transfer){ .top = new, .owner = geteuid() == 0 ? &owner : NULL };
	commit->deleted = deleted;
	/* The folder's other users must go on reading it, whatever the caller's umask is. */
	mask = umask(022);
	result = changes_walk(commit->workspace, &changes, err);
	umask(mask);
	transfer_free(&commit->transfer);
	if (result == 0 && changes.problems + changes.withheld)
		return fail(err, "nothing of %s was committed", commit->workspace->account);
	return result == 0 && syncfs(staging) < 0 ? fail_errno(err, "cannot save the changes")
						  : result;
}

static int prepare(struct commit *commit, const struct read_access *read_access, struct error *err)
{
	struct workspace *ws = commit->workspace;
	AUTO_CLOSE int stored = -1;
	struct error later;

	if (tool_delete(commit->folder, commit->staging, err) < 0)
		return -1;
	if (stage(commit, read_access, err) == 0 && (stored = record_lock(ws, err)) >= 0)
		return record_mark(ws, stored, MARK_COMMITTING, err);
	return tool_delete(commit->folder, commit->staging, &later) < 0
		       ? fail(err, "%s; then %s", err->text, later.text)
		       : -1;
}

struct touched {
	const struct commit *commit;
	char path[PATH_MAX]; /* of the first */
};

/* The commit itself may have deleted or replaced another name of the file. */
static int note_if_touched(const struct change *entry, void *context)
{
	struct touched *touched = context;
	const struct commit *commit = touched->commit;
	char path[PATH_MAX];

	text_format(path, sizeof(path), "%s%s%s", commit->path, *entry->path ? "/" : "",
		    entry->path);
	if (!touched->path[0] && !S_ISDIR(entry->status.st_mode) &&
	    !baseline_matches(&commit->baseline, path, &entry->status, true))
		memcpy(touched->path, path, sizeof(path));
	return 0;
}

/* Somebody may have gone on working in the folder after a commit was cut short. */
static int check_untouched(const struct commit *commit, int dir, const char *name,
			   struct error *err)
{
	struct touched touched = { .commit = commit };
	struct changes contents = { .visit = note_if_touched, .context = &touched };
	struct change entry = { .path = "" };
	AUTO_CLOSE int inside = path_open(dir, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

	if (inside >= 0)
		changes_walk_tree(inside, commit->workspace->account, &contents);
	else if (fstatat(dir, name, &entry.status, AT_SYMLINK_NOFOLLOW) == 0)
		note_if_touched(&entry, &touched);
	if (contents.problems)
		return fail(err, "cannot tell whether %s has changed", commit->path);
	if (!touched.path[0])
		return 0;
	return fail(err,
		    "%s has changed in %s since the commit began; move it away, and commit again",
		    touched.path, commit->workspace->workdir);
}

static int delete_listed(struct commit *commit, int staging, struct error *err)
{
	AUTO_FCLOSE FILE *list = fd_open_stream(staging, DELETED);
	AUTO_FREE char *path = NULL;
	size_t size = 0;

	if (!list)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot read the list of deletions");
	while (getdelim(&path, &size, '\0', list) > 0) {
		AUTO_CLOSE int parent = changes_open_parent(commit->folder, path);

		if (parent < 0)
			return fail_errno(err, "cannot delete %s", path);
		text_format(commit->path, sizeof(commit->path), "%s", path);
		if (check_untouched(commit, parent, basename(path), err) < 0 ||
		    (unlinkat(parent, basename(path), 0) < 0 &&
		     tool_delete(parent, basename(path), err) < 0))
			return -1;
	}
	return ferror(list) || unlinkat(staging, DELETED, 0) < 0
		       ? fail_errno(err, "cannot finish the list of deletions")
		       : 0;
}

/* `length` is that of their path, with which commit->path begins. */
static int move_contents(struct commit *commit, int from, int to, size_t length, struct error *err)
{
	const uint64_t resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV;
	AUTO_CLOSEDIR DIR *list = path_list(from);
	const struct dirent *entry;

	while (list && (entry = path_next(list))) {
		const char *name = entry->d_name;
		AUTO_CLOSE int new = path_open(from, name, O_PATH | O_DIRECTORY, resolve);
		AUTO_CLOSE int old =
			new < 0 ? -1 : path_open(to, name, O_PATH | O_DIRECTORY, resolve);
		int errnum = errno;

		text_format(commit->path + length, sizeof(commit->path) - length, "%s%s",
			    length ? "/" : "", name);
		errno = errnum;
		if (old >= 0) {
			if (move_contents(commit, new, old, strlen(commit->path), err) < 0)
				return -1;
		} else if (new >= 0 && errno != ENOENT && errno != ENOTDIR &&errno != ELOOP) {
			return fail_errno(err, "cannot enter %s", name);
		} else if (check_untouched(commit, to, name, err) < 0) {
			return -1;
		} else if (transfer_replace(from, name, to, name) < 0) {
			return fail_errno(err, "cannot put %s in place", name);
		}
	}
	return errno ? fail_errno(err, "cannot list the staged changes") : 0;
}

/* Each part of the staging folder goes once it has been applied, so a missing one is done with. */
static int apply(struct commit *commit, struct error *err)
{
	AUTO_CLOSE int staging = open_staging(commit);
	AUTO_CLOSE int new =
		staging < 0 ? -1 : openat(staging, NEW, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (new < 0 ? errno != ENOENT : baseline_read(&commit->baseline, staging) < 0)
		return fail_errno(err, "cannot open %s/%s", commit->workspace->workdir,
				  commit->staging);
	if (new >= 0 && (delete_listed(commit, staging, err) < 0 ||
			 move_contents(commit, new, commit->folder, 0, err) < 0))
		return -1;
	if (tool_delete(commit->folder, commit->staging, err) < 0)
		return -1;
	return syncfs(commit->folder) < 0 ? fail_errno(err, "cannot save the changes") : 0;
}

int64_t commit_workspace(struct workspace *ws, const struct read_access *read_access,
			 struct error *err)
{
	AUTO_CLOSE int folder =
		path_open(AT_FDCWD, ws->workdir, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	struct commit commit = { .workspace = ws, .folder = folder };
	int stored =
		folder < 0 ? fail_errno(err, "cannot open %s", ws->workdir) : record_read(ws, err);
	int applied;

	if (stored <= 0)
		return stored;
	text_format(commit.staging, sizeof(commit.staging), CHANGES_STAGING "%u-%.64s", ws->uid,
		    ws->run);
	if (!record_has_mark(ws, MARK_COMMITTING) && prepare(&commit, read_access, err) < 0)
		return -1;
	applied = apply(&commit, err);
	baseline_free(&commit.baseline);
	if (applied < 0 || workspace_delete(ws, err) < 0)
		return fail(err, "%s. The commit is unfinished: run it again", err->text);
	return commit.transfer.count;
}
