/* A workspace as a file system: the changes, over the skeleton, over the workdir. */
#include "lib/state/workspace/overlay.h"

#include <fcntl.h>
#include <inttypes.h>

#include "lib/base/log.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/base/selinux.h"
#include "lib/state/workspace/baseline.h"
#include "lib/state/workspace/layer.h"

/* An index would tie the changes to one skeleton, and that is made anew for each sandbox. */
#define ROOT_OPTIONS "index", "off", "nfs_export", "off", "redirect_dir", "on", "metacopy", "on"
#define USER_OPTIONS "index", "off", "userxattr", NULL
/* Without max_disk. */
#define SCRATCH_SIZE (1024 * MIB)

/* Before Linux 6.15, layers must be attached. Once the overlay has them they can go again. */
struct scaffold {
	int place;
	int height;
};

static int scaffold_add(struct scaffold *scaffold, int mount, struct error *err)
{
	if (mount_attach(mount, scaffold->place, "") < 0)
		return fail_errno(err, "cannot attach a layer of the workspace");
	scaffold->height++;
	return 0;
}

static int scaffold_remove(struct scaffold *scaffold, struct error *err)
{
	for (; scaffold->height > 0; scaffold->height--)
		if (umount2(path_of_fd(scaffold->place).text, MNT_DETACH) < 0)
			return fail_errno(err, "cannot detach a layer of the workspace");
	return 0;
}

/* The top of the changes is the top of what the user sees. */
static int open_upper(const struct overlay *overlay, int layer)
{
	const struct rights *user = overlay->user;
	AUTO_CLOSE int upper = path_make_dir(layer, "upper", 0700);
	struct stat status, like;

	if (upper < 0 || fstat(upper, &status) < 0 || fstat(overlay->lower, &like) < 0)
		return -1;
	/* What an import that was killed has left. */
	if (unlinkat(upper, LAYER_DRAFT, 0) < 0 && errno == EISDIR)
		(void)unlinkat(upper, LAYER_DRAFT, AT_REMOVEDIR);
	if (status.st_uid != user->uid && (fchmod(upper, (like.st_mode & 0777) | S_IRWXU) < 0 ||
					   fchown(upper, user->uid, user->gid) < 0))
		return -1;
	return take_fd(&upper);
}

/* An overlay reads its layers as its mounter, and to a file server that has to be the account. */
static int mount_overlay(const struct overlay *overlay, const char *const *options,
			 unsigned int attributes)
{
	const struct rights *user = overlay->user;

	if (!path_is_remote(overlay->lower))
		return mount_new("overlay", options, attributes);
	return rights_end(user,
			  rights_add(user) < 0 ? -1 : mount_new("overlay", options, attributes));
}

/* `stored` is -1, or changes that go beneath those of `layer`. */
static int mount_writable(struct overlay *overlay, int layer, int stored, int skeleton,
			  struct error *err)
{
	AUTO_CLOSE int upper = open_upper(overlay, layer), work = -1;
	struct short_text upper_path, work_path;
	char lower[192];
	int mount;

	if (upper < 0 || (work = path_make_dir(layer, "work", 0700)) < 0)
		return fail_errno(err, "cannot prepare %s", overlay->workspace.path);
	text_format(lower, sizeof(lower), "%s%s%s:%s", stored < 0 ? "" : path_of_fd(stored).text,
		    stored < 0 ? "" : ":", path_of_fd(skeleton).text,
		    path_of_fd(overlay->lower).text);
	upper_path = path_of_fd(upper);
	work_path = path_of_fd(work);
#define LAYERS                                                                                     \
	"source", "workspace", "lowerdir", lower, "upperdir", upper_path.text, "workdir",          \
		work_path.text
	mount = mount_overlay(overlay,
			      geteuid() == 0 ? MOUNT_OPTIONS(LAYERS, ROOT_OPTIONS, "xino", "auto",
							     SELINUX_TOP("user_home_t"))
					     : MOUNT_OPTIONS(LAYERS, USER_OPTIONS),
			      MOUNT_INERT);
#undef LAYERS
	if (mount >= 0)
		return mount;
	overlay->unsupported = errno == ENODEV || errno == EINVAL || errno == EPERM;
	if (errno == ENOSPC || errno == EDQUOT)
		return fail_errno(err, "cannot mount the workspace; make room in %s",
				  overlay->workspace.path);
	return fail_errno(err,
			  "cannot mount an overlay on %s (its changes cannot lie on NFS or another "
			  "overlay; %s moves them from %s)",
			  overlay->workspace.workdir,
			  geteuid() == 0 ? "state_dir" : "XDG_STATE_HOME", overlay->workspace.path);
}

/* The layer comes after this, so a workspace that has one lacks none of it. */
static int begin(const struct overlay *overlay, int folder, struct error *err)
{
	const struct workspace *ws = &overlay->workspace;

	/* An import may come before the folder is opened, and no login waits for it. */
	if (baseline_take(folder, overlay->lower, overlay->for_import ? NULL : overlay->user) < 0)
		return fail_errno(err, "cannot write %s/" BASELINE, ws->path);
	return overlay->for_import ? record_mark(ws, folder, MARK_UNUSED, err) : 0;
}

/* Returns the workspace's folder, locked. */
static int provide(struct overlay *overlay, struct layer *layer, bool in_use, struct error *err)
{
	struct workspace *ws = &overlay->workspace;
	AUTO_CLOSE int folder = record_create(ws, overlay->user->uid, err);

	if (folder < 0 || record_check_not_committing(ws, err) < 0)
		return -1;
	if (!layer_exists(folder)) {
		if (begin(overlay, folder, err) < 0)
			return -1;
	} else if (baseline_extend(folder, overlay->lower, overlay->user) < 0) {
		/* A full disk must not keep the user from their work. */
		log_system(LOG_WARNING, "cannot update %s/" BASELINE ": %s", ws->path,
			   strerror(errno));
	}
	if (!overlay->for_import && unlinkat(folder, MARK_UNUSED, 0) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot write in %s", ws->path);
	if (layer_provide(layer, ws, folder, overlay->max_disk, in_use, err) < 0)
		return -1;
	if (layer->lagging)
		text_format(
			overlay->warning, sizeof(overlay->warning),
			"max_disk: the workspace is in use, and grows once the sandbox has ended");
	return take_fd(&folder);
}

/*
 * Each login covers the denied paths by name, so that a later one can have them open again. Only
 * those that the changes also show under another name need a barrier, which lasts.
 */
static int build_skeleton(const struct overlay *overlay, int layer, size_t *left_out,
			  struct error *err)
{
	AUTO_CLOSE int upper = openat(layer, "upper", O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_DENIED_PATHS struct denied_paths aliased = { 0 };

	if (upper < 0 && errno != ENOENT)
		return fail_errno(err, "cannot open the changes in %s", overlay->workspace.path);
	if (upper >= 0 && denied_paths_add_aliased(&aliased, &overlay->denied, upper, err) < 0)
		return -1;
	return skeleton_build(overlay->lower, overlay->user, &aliased, left_out, err);
}

int overlay_create(struct overlay *overlay, struct error *err)
{
	AUTO_LAYER struct layer layer = { .fd = -1 };
	AUTO_CLOSE int folder = provide(overlay, &layer, false, err), skeleton = -1, mount = -1;
	struct scaffold scaffold = { .place = folder };
	struct error later;
	size_t left_out = 0;
	bool lent;

	if (folder < 0 || (skeleton = build_skeleton(overlay, layer.fd, &left_out, err)) < 0)
		return -1;
	if (left_out)
		text_format(
			overlay->warning, sizeof(overlay->warning),
			"workdir: %zu large files of other accounts stay read-only; only root can "
			"make them editable without copying them",
			left_out);
	if ((layer.mount && scaffold_add(&scaffold, layer.fd, err) < 0) ||
	    scaffold_add(&scaffold, skeleton, err) < 0)
		return -1;
	lent = layer.mount && image_lend_files(layer.fd);
	mount = mount_writable(overlay, layer.fd, -1, skeleton, err);
	if (lent && image_fit(layer.fd, overlay->workspace.max_disk, layer_used(&layer),
			      mount < 0 ? &later : err) < 0)
		fd_close(&mount);
	return scaffold_remove(&scaffold, mount < 0 ? &later : err) < 0 ? -1 : take_fd(&mount);
}

static int make_scratch(int64_t cap, struct error *err)
{
	char size[32], files[32];
	int mount;

	cap = cap == SETTING_OFF ? SCRATCH_SIZE : cap;
	text_format(size, sizeof(size), "%" PRId64, cap);
	text_format(files, sizeof(files), "%" PRId64, cap / (4 * KIB) + 64);
	mount = mount_new("tmpfs", MOUNT_OPTIONS("size", size, "nr_inodes", files), MOUNT_INERT);
	return mount < 0 ? fail_errno(err, "cannot make room for the run's changes") : mount;
}

int overlay_create_scratch(struct overlay *overlay, bool exists, struct error *err)
{
	struct workspace *ws = &overlay->workspace;
	AUTO_LAYER struct layer layer = { .fd = -1 };
	AUTO_CLOSE int folder = -1, stored = -1, skeleton = -1, scratch = -1, mount = -1;
	struct scaffold scaffold = { .place = overlay->lower };
	struct error later;
	size_t left_out;

	if (exists &&
	    ((folder = record_lock(ws, err)) < 0 ||
	     record_check_owner(ws, overlay->user->uid, err) < 0 ||
	     record_check_not_committing(ws, err) < 0 || layer_open(&layer, folder, err) < 0))
		return -1;
	if (layer.fd >= 0 && (stored = openat(layer.fd, "upper", O_PATH | O_CLOEXEC)) < 0 &&
	    errno != ENOENT)
		return fail_errno(err, "cannot open the changes in %s", ws->path);
	if ((scratch = make_scratch(overlay->max_disk, err)) < 0 ||
	    (skeleton = build_skeleton(overlay, stored < 0 ? scratch : layer.fd, &left_out, err)) <
		    0 ||
	    (layer.mount && scaffold_add(&scaffold, layer.fd, err) < 0) ||
	    scaffold_add(&scaffold, skeleton, err) < 0 || scaffold_add(&scaffold, scratch, err) < 0)
		return -1;
	mount = mount_writable(overlay, scratch, stored, skeleton, err);
	return scaffold_remove(&scaffold, mount < 0 ? &later : err) < 0 ? -1 : take_fd(&mount);
}

int overlay_rejoin(struct overlay *overlay, struct error *err)
{
	AUTO_LAYER struct layer layer = { .fd = -1 };
	AUTO_CLOSE int folder = -1;

	if (overlay->workspace.max_disk == MAX(overlay->max_disk, 0))
		return 0;
	folder = provide(overlay, &layer, true, err);
	return folder < 0 ? -1 : 0;
}

void inspection_close(struct inspection *inspection)
{
	fd_close(&inspection->seen);
	fd_close(&inspection->unfiltered);
	fd_close(&inspection->upper);
}

/* A layer that is -1 is left out. Without xino, an unchanged file keeps its inode's number. */
static int mount_readable(const struct overlay *overlay, int upper, int barriers, int lower)
{
	char layers[192];

	text_format(layers, sizeof(layers), "%s:%s%s%s", path_of_fd(upper).text,
		    barriers < 0 ? "" : path_of_fd(barriers).text,
		    barriers < 0 || lower < 0 ? "" : ":", lower < 0 ? "" : path_of_fd(lower).text);
	return mount_overlay(
		overlay,
		geteuid() == 0 ? MOUNT_OPTIONS("lowerdir", layers, ROOT_OPTIONS, "xino", "off")
			       : MOUNT_OPTIONS("lowerdir", layers, USER_OPTIONS),
		MOUNT_SEALED);
}

/*
 * A file that was only linked, renamed or given another mode is the user's, but has its contents in
 * the folder, and the overlay reads those with its mounter's rights. So the barriers go between.
 */
static int mount_views(const struct overlay *overlay, int readable, struct scaffold *scaffold,
		       struct inspection *views, struct error *err)
{
	AUTO_CLOSE int barriers = skeleton_build_barriers(geteuid() == 0 ? readable : -1,
							  overlay->user, &overlay->denied, err);

	if (barriers < 0 || scaffold_add(scaffold, barriers, err) < 0)
		return -1;
	if ((views->seen = mount_readable(overlay, views->upper, barriers, readable)) < 0 ||
	    (views->unfiltered = mount_readable(overlay, views->upper, -1, overlay->lower)) < 0)
		return fail_errno(err, "cannot mount the workspace in %s", overlay->workspace.path);
	return 0;
}

int overlay_mount_original(const struct overlay *overlay, struct error *err)
{
	AUTO_CLOSE int empty = mount_new("tmpfs", MOUNT_OPTIONS("mode", "0755"), MOUNT_SEALED);
	struct scaffold scaffold = { .place = overlay->lower };
	AUTO_CLOSE int mount = -1;
	struct error later;

	if (scaffold_add(&scaffold, empty, err) < 0)
		return -1;
	if ((mount = mount_readable(overlay, empty, -1, overlay->lower)) < 0)
		(void)fail_errno(err, "cannot mount an overlay on %s", overlay->workspace.workdir);
	return scaffold_remove(&scaffold, mount < 0 ? &later : err) < 0 ? -1 : take_fd(&mount);
}

int overlay_inspect(struct overlay *overlay, bool closed, struct inspection *views,
		    struct error *err)
{
	struct workspace *ws = &overlay->workspace;
	AUTO_CLOSE int folder = record_lock(ws, err);
	AUTO_LAYER struct layer layer = { .fd = -1 };
	struct scaffold scaffold = { .place = folder };
	struct error later;
	int result;

	if (folder < 0 || layer_open(&layer, folder, err) < 0)
		return -1;
	views->upper = layer.fd < 0 ? -1 : openat(layer.fd, "upper", O_PATH | O_CLOEXEC);
	/* Its first login failed before anything could be changed. */
	if (views->upper < 0 && (layer.fd < 0 || errno == ENOENT))
		views->upper = path_make_dir(folder, "empty", 0700);
	if (views->upper < 0)
		return fail_errno(err, "cannot open the changes in %s", ws->path);
	if (layer.mount && scaffold_add(&scaffold, layer.fd, err) < 0)
		return -1;
	result = mount_views(overlay, closed ? -1 : overlay->lower, &scaffold, views, err);
	return scaffold_remove(&scaffold, result < 0 ? &later : err) < 0 ? -1 : result;
}
