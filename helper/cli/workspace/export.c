/* Copies a workspace out. What it copies, and what an earlier export left, are both the user's. */
#include <fcntl.h>
#include <sys/file.h>

#include "cli/inventory/caller.h"
#include "cli/workspace/actions.h"
#include "cli/workspace/transfer.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/state/workspace/layer.h"
#include "lib/state/workspace/record.h"

struct destination {
	const char *folder;
	bool whole;
};

struct exporter {
	struct transfer transfer;
	struct manifest *manifest;
};

/* Whoever else could write in the folder could read the answers, and redirect what root writes. */
static int check_private(int fd, const char *path, const char *name, struct error *err)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return fail_errno(err, "cannot examine %s", path);
	if (geteuid() == 0 && (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH)))
		return fail(err,
			    "%s%s%s can be written by others than root; export to a folder that "
			    "does not exist yet",
			    path, name[0] ? "/" : "", name);
	return 0;
}

/* Opens the folder `path`, or the account's within it, after making them if need be. */
static int open_folder(const struct workspace *ws, const char *path, bool per_account,
		       struct error *err)
{
	const char *account = ws->account;
	bool made = false;
	AUTO_CLOSE int top = own_folder_open(path, &made, err), own = -1;
	char real[PATH_MAX];

	if (top < 0)
		return -1;
	if (path_canonical(top, real) < 0)
		return fail_errno(err, "cannot examine %s", path);
	if (path_within(real, ws->workdir)) {
		if (made)
			rmdir(path);
		return fail(err, "%s lies in the workdir, which everyone sees; export elsewhere",
			    path);
	}
	if (check_private(top, path, "", err) < 0)
		return -1;
	if (!per_account)
		return take_fd(&top);
	own = path_make_dir(top, account, 0700);
	if (own < 0)
		return fail_errno(err, "cannot make %s/%s", path, account);
	return check_private(own, path, account, err) < 0 ? -1 : take_fd(&own);
}

static int export_change(const struct change *change, void *context)
{
	struct exporter *exporter = context;

	if (transfer_entry(change, &exporter->transfer) < 0)
		return -1;
	return exporter->manifest
		       ? manifest_add_change(exporter->manifest, change, exporter->transfer.top)
		       : 0;
}

static void note_withheld(const char *path, void *context)
{
	const struct exporter *exporter = context;

	if (exporter->manifest)
		manifest_add_closed(exporter->manifest, path);
}

static int mark_exported(struct workspace *ws, int64_t fingerprint, struct error *err)
{
	int stored = record_read(ws, err);
	AUTO_CLOSE int folder = -1;

	if (stored <= 0)
		return stored;
	folder = record_lock(ws, err);
	ws->exported = fingerprint;
	return folder < 0 ? -1 : record_write(ws, folder, err);
}

/* Returns the number of files. */
static int64_t export_workspace(const struct chosen *chosen, bool whole, int to, struct error *err)
{
	struct workspace *ws = chosen->workspace;
	struct exporter exporter = { { .top = to }, chosen->choice->manifest };
	struct changes changes = { &chosen->read_access, whole, export_change, &exporter,
				   .withhold = note_withheld };
	int64_t fingerprint;
	int status;

	/* Two exports would share one draft, and each could give its name to the other's file. */
	if (flock(to, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return fail(err,
			    "another export is writing to the folder for %s; wait for it, or "
			    "export elsewhere",
			    ws->account);
	fingerprint = layer_checkpoint(ws, err);
	status = fingerprint < 0 ? -1 : changes_walk(ws, &changes, err);
	transfer_free(&exporter.transfer);
	if (status < 0)
		return -1;
	if (changes.problems)
		return fail(err, "the export for %s is incomplete", ws->account);
	if (record_check_not_committing(ws, err) < 0)
		log_stderr("%s: some changes may be in the folder instead: %s", ws->account,
			   err->text);
	/* A manager's copy is a temporary one, and may never reach them. */
	if (caller_is_delegated())
		return exporter.transfer.count;
	/* The mark lets `remove` delete the original. */
	if (syncfs(to) < 0)
		return fail_errno(err, "cannot save the export for %s", ws->account);
	return mark_exported(ws, fingerprint, err) < 0 ? -1 : exporter.transfer.count;
}

static int export_chosen(struct chosen *chosen, void *context, struct error *err)
{
	const struct destination *destination = context;
	struct manifest *manifest = chosen->choice->manifest;
	struct workspace *ws = chosen->workspace;
	AUTO_CLOSE int to = open_folder(ws, destination->folder, !chosen->choice->name, err);

	if (to < 0)
		return -1;
	if (manifest && (access(ws->path, F_OK) < 0 || record_has_mark(ws, MARK_UNUSED)))
		manifest_add_absent(manifest, ws->account);
	if (manifest)
		manifest_add_account(manifest, ws->account);
	return choice_tell_count(chosen, "exported", "from",
				 export_workspace(chosen, destination->whole, to, err));
}

int export_each(struct choice choice, const struct policy *policy, const char *folder,
		const char *manifest, bool whole, struct error *err)
{
	struct manifest list;
	struct error later;
	int result;

	if (changes_prepare(err) < 0 || (manifest && manifest_open(&list, manifest, err) < 0))
		return -1;
	choice.hands_out = true;
	choice.with_absent = manifest;
	choice.manifest = manifest ? &list : NULL;
	result = choice_each(&choice, policy, export_chosen, &(struct destination){ folder, whole },
			     err);
	/* It is written even if some account has failed: it lists what was collected. */
	if (manifest && manifest_close(&list, result < 0 ? &later : err) < 0)
		return -1;
	return result;
}
