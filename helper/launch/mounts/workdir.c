/* workdir: puts the sandbox's workspace in the folder's place. */
#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/spec/path.h"
#include "lib/state/workspace/overlay.h"

/* Long enough to copy a workspace to a disk of another size. The login gives up much sooner. */
#define PREPARE_SECONDS 1800

static int open_folder(struct builder *b, char path[PATH_MAX])
{
	const char *named = spec_value(b->spec, SET_WORKDIR)->text;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (builder_as_user(b) < 0)
		return -1;
	fd = lookup_canonical(b->spec, named, path);
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(b->err, "workdir: cannot open %s: %s", named, lookup_strerror(errno));
	if (!S_ISDIR(status.st_mode))
		return fail(b->err, "workdir: %s is not a folder", named);
	if (!rights_allow(fd, "", R_OK | X_OK))
		return fail(b->err, "workdir: %s may not read %s", b->spec->account.name, named);
	if (path_is_system_folder(path))
		return fail(b->err, "workdir: %s leads to %s, a system folder", named, path);
	return builder_as_self(b) < 0 ? -1 : take_fd(&fd);
}

/* Returns the cap that this host can keep, SETTING_OFF, or 0 on failure. */
static int64_t choose_cap(struct builder *b)
{
	bool needs_image = spec_limited(b->spec, SET_MAX_DISK) && !builder_is_for_another(b);
	const char *lack = needs_image ? image_lack() : NULL;

	if (!lack)
		return spec_number(b->spec, SET_MAX_DISK);
	return builder_cannot(b, SET_MAX_DISK, lack) < 0 ? 0 : SETTING_OFF;
}

/* A run may share the workspace of the account's logins, and must not shorten their list. */
static int list_denied(struct builder *b, const struct workspace *ws, struct denied_paths *denied)
{
	if (denied_paths_add(denied, ws, &b->user, spec_value(b->spec, SET_FS_DENIED), b->err) < 0)
		return -1;
	return b->spec->kind == SPEC_RUN && !b->walls->name
		       ? denied_paths_add_stored(denied, ws, b->err)
		       : 0;
}

/* 1 if the shared folder now holds the workspace under `name`, 0 if best_effort dropped it. */
static int provide(struct builder *b, struct overlay *overlay, const char *name)
{
	AUTO_CLOSE int mount = -1;

	if (shared_folder_holds(b, name))
		return overlay_rejoin(overlay, b->err) < 0 ? -1 : 1;
	mount = overlay_create(overlay, b->err);
	if (mount < 0)
		return overlay->unsupported ? builder_cannot(b, SET_WORKDIR, b->err->text) : -1;
	/* Only the latest workspace is watched. */
	fd_close(&b->walls->shared.fds[SHARED_DISK]);
	b->walls->shared.state.disk_size = overlay->max_disk;
	if (shared_folder_keep(b, mount, name) < 0 ||
	    (overlay->max_disk > 0 && builder_show_supervisor(b, SHARED_DISK, mount) < 0))
		return fail_errno(b->err, "cannot keep the workspace for later logins");
	return 1;
}

/* Two overlays on one folder of changes do not see what the other does. */
static int hold_for_run(struct builder *b, const struct workspace *ws)
{
	int *hold = &b->walls->shared.fds[SHARED_WORKSPACE];
	bool taken;

	*hold = workspace_hold(ws, &taken, b->err);
	if (taken)
		ticket_warn(
			b->ticket,
			"workdir: another unnamed run has this workspace, and the two may miss "
			"or undo each other's changes; give them one --name to share it, or one "
			"each");
	return *hold < 0 ? -1 : 0;
}

/* Returns as provide() does. With 1, *mount is the workspace, whose changes are stored. */
static int open_stored(struct builder *b, struct overlay *overlay, int *mount)
{
	struct workspace *ws = &overlay->workspace;
	unsigned int seconds_left = alarm(PREPARE_SECONDS);
	int provided = provide(b, overlay, basename(ws->path));

	alarm(seconds_left);
	if (provided <= 0)
		return provided;
	if (denied_paths_store(&overlay->denied, ws, b->err) < 0)
		return -1;
	if (overlay->warning[0])
		ticket_warn(b->ticket, "%s", overlay->warning);
	if (b->spec->kind == SPEC_RUN && !b->walls->name && hold_for_run(b, ws) < 0)
		return -1;
	*mount = shared_folder_clone(b, basename(ws->path));
	return 1;
}

/* Whoever marks an account's work must not change it. */
static int open_scratch(struct builder *b, struct overlay *overlay, bool exists, int *mount)
{
	*mount = overlay_create_scratch(overlay, exists, b->err);
	if (*mount >= 0)
		return 1;
	return overlay->unsupported ? builder_cannot(b, SET_WORKDIR, b->err->text) : -1;
}

int workdir_mount(struct builder *b)
{
	AUTO_DENIED_PATHS struct denied_paths denied = { 0 };
	struct overlay overlay = { .user = &b->user };
	AUTO_CLOSE int folder = -1, mount = -1;
	char path[PATH_MAX];
	int exists, provided;

	if (!spec_value(b->spec, SET_WORKDIR)->text)
		return 0;
	if (!b->has_mounts)
		return builder_cannot(b, SET_WORKDIR, b->no_mounts);
	overlay.max_disk = choose_cap(b);
	if (!overlay.max_disk || (folder = open_folder(b, path)) < 0 || shared_folder_open(b) < 0)
		return -1;
	overlay.lower = folder;
	exists = workspace_locate(&overlay.workspace, b->spec->state_dir, b->spec->account.name,
				  b->walls->name, path, b->err);
	if (exists < 0)
		return -1;
	/* An ordinary user's overlay shows no file under another name, and only they export it. */
	if (geteuid() == 0 && list_denied(b, &overlay.workspace, &denied) < 0)
		return -1;
	overlay.denied = denied;

	provided = builder_is_for_another(b) ? open_scratch(b, &overlay, exists, &mount)
					     : open_stored(b, &overlay, &mount);
	if (provided <= 0)
		return provided;
	if (mount < 0 || builder_replace(b, mount, folder, "") < 0)
		return fail_errno(b->err, "workdir: cannot mount the workspace on %s", path);
	b->has_workdir = true;
	return 0;
}
