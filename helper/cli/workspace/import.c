/* Putting files into a workspace. */
#include <fcntl.h>

#include "cli/workspace/actions.h"
#include "cli/workspace/transfer.h"
#include "lib/base/path.h"
#include "lib/spec/path.h"
#include "lib/state/workspace/overlay.h"
#include "lib/state/workspace/record.h"

static int open_source(const struct workspace *ws, const char *from, struct error *err)
{
	/* A user's link on the way could make root hand them any folder. */
	AUTO_CLOSE int source = path_open(AT_FDCWD, from, O_PATH | O_DIRECTORY,
					  geteuid() == 0 ? RESOLVE_NO_SYMLINKS : 0);
	char real[PATH_MAX];

	if (source < 0 && errno == ELOOP)
		return fail(err, "%s leads through a symbolic link; name the folder's true path",
			    from);
	if (source < 0 || path_canonical(source, real) < 0)
		return fail_errno(err, "cannot open the folder %s", from);
	if (path_within(ws->path, real))
		return fail(err, "%s holds the workspace itself", from);
	return take_fd(&source);
}

static int mount_workspace(struct overlay *overlay, const struct spec *spec, struct error *err)
{
	struct workspace *ws = &overlay->workspace;
	AUTO_CLOSE int lower = rights_open(overlay->user, AT_FDCWD, ws->workdir,
					   O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	int stored =
		lower < 0 ? fail_errno(err, "cannot open %s", ws->workdir) : record_read(ws, err);

	if (stored < 0)
		return -1;
	if (path_is_system_folder(ws->workdir))
		return fail(err, "%s is a system folder, and cannot be a workdir", ws->workdir);
	overlay->lower = lower;
	overlay->max_disk = stored ? ws->max_disk : spec_number(spec, SET_MAX_DISK);
	/* Its first login decides what becomes of a cap that the host cannot keep. */
	if (overlay->max_disk == 0 || (!stored && image_lack()))
		overlay->max_disk = SETTING_OFF;
	return overlay_create(overlay, err);
}

int64_t import_workspace(const struct workspace *ws, const struct spec *spec, const char *from,
			 struct error *err)
{
	struct rights user = account_rights(&spec->account);
	struct overlay overlay = { .workspace = *ws, .user = &user, .for_import = true };
	AUTO_TRANSFER struct transfer transfer = { .owner = geteuid() == 0 ? &user : NULL };
	struct changes changes = { .visit = transfer_entry, .context = &transfer };
	AUTO_CLOSE int source = open_source(ws, from, err), mount = -1, top = -1;

	if (source < 0 || (mount = mount_workspace(&overlay, spec, err)) < 0)
		return -1;
	transfer.top = top = openat(mount, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (top < 0)
		return fail_errno(err, "cannot open the workspace of %s", ws->account);
	changes_walk_tree(source, ws->account, &changes);
	if (changes.problems)
		return fail(err, "the import for %s is incomplete", ws->account);
	return syncfs(top) < 0 ? fail_errno(err, "cannot save the import for %s", ws->account)
			       : transfer.count;
}
