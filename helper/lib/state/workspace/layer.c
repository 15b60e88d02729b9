/*
 * The storage for a workspace's changes. Another max_disk means a new copy that then takes the old
 * one's place, so that a crash at any point leaves one of them whole.
 */
#include "lib/state/workspace/layer.h"

#include <fcntl.h>

#include "lib/base/checksum.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/spec/settings.h"
#include "lib/state/workspace/image.h"
#include "lib/state/workspace/tool.h"

#define IMAGE "image"
#define DATA "data"
#define FRESH "fresh"
/* The kernel takes a moment to release the image of a sandbox that has just ended. */
#define RELEASE_TIMEOUT SECOND

/* Earlier releases kept the time of an export instead. As a time, this much is in 1972. */
#define FINGERPRINT_BITS 56

struct layer_sum {
	int64_t bytes;
	uint64_t sum; /* of a hash for each entry */
	bool whole;
};

/* No user can set the time of the last change of status, so every write alters the sum. */
static void add_up(uint64_t path, const struct stat *status, void *context)
{
	struct layer_sum *total = context;
	int64_t changed = clock_of(status->st_ctim);

	total->sum += tree_hash_file(checksum_add(path, &changed, sizeof(changed)), status);
	total->bytes += status->st_blocks * 512 /
			(S_ISDIR(status->st_mode) ? 1 : (int64_t)MAX(status->st_nlink, 1));
}

static struct layer_sum layer_sum_of(const struct layer *layer)
{
	struct layer_sum total = { .whole = true };

	if (layer->fd >= 0 && (faccessat(layer->fd, "upper", F_OK, 0) == 0 || errno != ENOENT))
		total.whole = tree_walk(layer->fd, "upper", add_up, &total);
	return total;
}

static int64_t fingerprint(struct layer_sum total)
{
	return (int64_t)(total.sum >> (64 - FINGERPRINT_BITS));
}

int64_t layer_used(const struct layer *layer)
{
	return layer_sum_of(layer).bytes;
}

/* -1 if there is no image. */
static int64_t image_size(int folder)
{
	struct stat status;

	return fstatat(folder, IMAGE, &status, 0) == 0 ? status.st_size : -1;
}

bool layer_exists(int folder)
{
	return faccessat(folder, IMAGE, F_OK, 0) == 0 || errno != ENOENT ||
	       faccessat(folder, DATA, F_OK, 0) == 0 || errno != ENOENT;
}

int layer_open(struct layer *layer, int folder, struct error *err)
{
	layer->mount = image_size(folder) >= 0;
	if (layer->mount) {
		layer->fd = image_mount(folder, IMAGE, err);
		return layer->fd < 0 ? -1 : 0;
	}
	layer->fd = openat(folder, DATA, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return layer->fd < 0 && errno != ENOENT ? fail_errno(err, "cannot open the workspace") : 0;
}

static int create_fresh(struct layer *fresh, int folder, int64_t cap, struct error *err)
{
	if (tool_delete(folder, FRESH, err) < 0)
		return -1;
	fresh->mount = cap != SETTING_OFF;
	if (fresh->mount) {
		if (image_create(folder, FRESH, cap, err) == 0)
			fresh->fd = image_mount(folder, FRESH, err);
		return fresh->fd < 0 ? -1 : 0;
	}
	fresh->fd = path_make_dir(folder, FRESH, 0700);
	return fresh->fd < 0 ? fail_errno(err, "cannot make the workspace") : 0;
}

/* The overlay's own marks are extended attributes, so losing one is a failure. */
static int copy_changes(const struct layer *from, const struct layer *to, int folder,
			struct error *err)
{
	AUTO_CLOSE int target = openat(to->fd, ".", O_RDONLY | O_CLOEXEC);
	char source[64];

	if (from->fd < 0 || faccessat(from->fd, "upper", F_OK, 0) < 0)
		return 0;
	text_format(source, sizeof(source), "%s/upper", path_of_fd(from->fd).text);
	if (tool_run(folder, TOOL("cp", "-a", "--preserve=xattr", source, path_of_fd(to->fd).text),
		     (const int[]){ from->fd, to->fd, -1 }, err) < 0)
		return fail(err, "cannot move the workspace to its new max_disk: %s", err->text);
	return target < 0 || syncfs(target) < 0 ? fail_errno(err, "cannot save the workspace") : 0;
}

static int put_in_place(int folder, bool image, struct error *err)
{
	/* While there is an image, data/ is only a leftover. */
	if (!image && tool_delete(folder, DATA, err) < 0)
		return -1;
	if (renameat(folder, FRESH, folder, image ? IMAGE : DATA) < 0 || fsync(folder) < 0)
		return fail_errno(err, "cannot put the workspace in place");
	return tool_delete(folder, image ? DATA : IMAGE, err);
}

static int fit(struct layer *layer, struct workspace *ws, int64_t cap, int64_t used,
	       struct error *err)
{
	ws->max_disk = layer->mount ? cap : 0;
	ws->free_blocks = layer->mount ? image_fit(layer->fd, cap, used, err) : 0;
	return ws->free_blocks < 0 ? -1 : 0;
}

static int replace(struct layer *layer, struct workspace *ws, int folder, int64_t cap,
		   struct error *err)
{
	AUTO_LAYER struct layer fresh = { .fd = -1 };
	struct error ignored;

	if (create_fresh(&fresh, folder, cap, err) < 0 ||
	    copy_changes(layer, &fresh, folder, err) < 0 ||
	    fit(&fresh, ws, cap, layer_used(&fresh), err) < 0) {
		/* Half a reservation would keep a full disk full. */
		if (tool_delete(folder, FRESH, &ignored) < 0)
			return fail(err, "%s; then %s", err->text, ignored.text);
		return -1;
	}
	if (put_in_place(folder, fresh.mount, err) < 0)
		return -1;
	layer_close(layer);
	*layer = fresh;
	fresh.fd = -1;
	return 0;
}

int layer_provide(struct layer *layer, struct workspace *ws, int folder, int64_t cap, bool in_use,
		  struct error *err)
{
	int64_t size = image_size(folder), wanted = cap == SETTING_OFF ? -1 : image_size_for(cap);
	bool lower = cap != SETTING_OFF && (!ws->max_disk || cap < ws->max_disk);
	bool unfitted, stuck;
	int64_t used;

	in_use = in_use || (size != wanted && image_in_use(folder, IMAGE, RELEASE_TIMEOUT));
	if (layer_open(layer, folder, err) < 0)
		return -1;
	unfitted = layer->mount && !image_is_fitted(layer->fd);
	/* The first release kept no files to lend, so only a new image can be mounted. */
	stuck = unfitted && image_is_crowded(layer->fd);
	if (layer->fd >= 0 && size == wanted && ws->max_disk == MAX(cap, 0) && !unfitted)
		return 0;
	used = layer_used(layer);
	if (lower && used > cap)
		return fail(err,
			    "max_disk: %s is below the %s that the workspace of %s for %s already "
			    "holds; raise it again, or export and remove the workspace",
			    text_size(cap).text, text_size(used).text, ws->account, ws->workdir);
	if (layer->fd < 0 || ((size != wanted || stuck) && !in_use)) {
		if (replace(layer, ws, folder, cap, err) < 0)
			return -1;
	} else if (cap != SETTING_OFF && !layer->mount) {
		return fail(err,
			    "max_disk: the workspace of %s is in use without a cap; end its "
			    "processes with `sandlock stop`",
			    ws->account);
	} else if (cap == SETTING_OFF) {
		layer->lagging = layer->mount;
		ws->max_disk = layer->mount ? ws->max_disk : 0;
	} else {
		layer->lagging = size < wanted;
		if (fit(layer, ws, cap, used, err) < 0)
			return -1;
	}
	return record_write(ws, folder, err);
}

static void wait_for_a_tick(void)
{
	int64_t then = clock_read(CLOCK_MONOTONIC_COARSE);

	while (clock_read(CLOCK_MONOTONIC_COARSE) == then)
		clock_pause(MSEC);
}

int64_t layer_checkpoint(const struct workspace *workspace, struct error *err)
{
	struct workspace ws = *workspace;
	AUTO_LAYER struct layer layer = { .fd = -1 };
	AUTO_CLOSE int folder = -1, top = -1;
	int64_t before;

	if (access(ws.path, F_OK) < 0)
		return 0;
	if ((folder = record_lock(&ws, err)) < 0 || layer_open(&layer, folder, err) < 0)
		return -1;
	before = fingerprint(layer_sum_of(&layer));
	if (!before)
		return 0;
	/* Two writes in one tick get one stamp, and a write through a dirty mapping gets none. */
	wait_for_a_tick();
	if ((top = openat(layer.fd, ".", O_RDONLY | O_CLOEXEC)) < 0 || syncfs(top) < 0)
		return fail_errno(err, "cannot write the workspace in %s to its disk", ws.path);
	return before;
}

int64_t workspace_used(const struct workspace *workspace, struct error *err)
{
	struct workspace ws = *workspace;
	AUTO_CLOSE int folder = record_lock(&ws, err);
	AUTO_LAYER struct layer layer = { .fd = -1 };
	int64_t free_blocks;

	if (folder < 0)
		return -1;
	if (image_size(folder) < 0)
		return layer_open(&layer, folder, err) < 0 ? -1 : layer_used(&layer);
	free_blocks = image_free_blocks(folder, IMAGE, err);
	return free_blocks < 0 ? -1 : MAX(ws.free_blocks - free_blocks, 0) * IMAGE_BLOCK;
}

int workspace_unexported(const struct workspace *workspace, struct error *err)
{
	struct workspace ws = *workspace;
	AUTO_CLOSE int folder = record_lock(&ws, err);
	AUTO_LAYER struct layer layer = { .fd = -1 };
	struct layer_sum total;

	if (folder < 0 || record_check_not_committing(&ws, err) < 0 ||
	    layer_open(&layer, folder, err) < 0)
		return -1;
	total = layer_sum_of(&layer);
	return !total.whole || (total.sum && fingerprint(total) != ws.exported);
}
