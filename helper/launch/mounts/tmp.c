/* private_tmp: one tmpfs for the sandbox, with a folder on it for each temporary folder. */
#include <inttypes.h>

#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

#define NAME "tmp"
/* Empty files take no room under the cap, but each holds about 1K of the kernel's memory. */
#define BYTES_PER_INODE 4096
#define MIN_INODES 1024

static const struct {
	const char *path, *in_store;
} folders[] = { { "/tmp", NAME "/tmp" }, { "/var/tmp", NAME "/var" }, { "/dev/shm", NAME "/shm" } };

static int create(struct builder *b, const char *const *options)
{
	AUTO_CLOSE int mount = mount_new("tmpfs", options, MOUNT_INERT);

	if (mount < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (mkdirat(mount, basename(folders[i].in_store), 01777) < 0)
			return -1;
	return store_keep(b, mount, NAME);
}

static int resize(struct builder *b, const char *const *options)
{
	AUTO_CLOSE int mount = openat(b->store, NAME, O_PATH | O_CLOEXEC);

	return mount < 0 ? -1 : mount_reconfigure(mount, options);
}

static int provide(struct builder *b)
{
	int64_t bytes = spec_number(b->spec, SET_PRIVATE_TMP);
	char size[32], inodes[32];
	const char *const *options =
		MOUNT_OPTIONS("source", "tmpfs", "size", size, "nr_inodes", inodes);

	text_format(size, sizeof(size), "%" PRId64, bytes);
	text_format(inodes, sizeof(inodes), "%" PRId64, MAX(bytes / BYTES_PER_INODE, MIN_INODES));
	if (!store_holds(b, NAME)) {
		if (create(b, options) < 0)
			return fail_errno(b->err, "private_tmp: cannot make its file system");
	} else if (bytes != b->state.tmp_size && resize(b, options) < 0) {
		return fail_errno(
			b->err,
			"private_tmp: cannot change its size to %s; if it holds more than "
			"that, stop the sandbox first",
			text_size(bytes).text);
	}
	b->state.tmp_size = bytes;
	/* So that the supervisor can tell these files from the memory that max_memory caps. */
	if (b->walls->shared.fds[SHARED_TMP] < 0 &&
	    (b->walls->shared.fds[SHARED_TMP] = openat(b->store, NAME, O_PATH | O_CLOEXEC)) < 0)
		return fail_errno(b->err, "private_tmp: cannot open its file system");
	return 0;
}

/* A path in the host's temporary folder, and a mount of it to go in the private one. */
struct kept_path {
	char *path;
	int mount;
};

struct kept_paths {
	const char *folder;
	struct kept_path *items;
	size_t count;
};

/* Opens a path of the settings, and says where it truly is. */
static int resolve(const struct builder *b, const char *path, char real[PATH_MAX])
{
	AUTO_CLOSE int fd = path ? lookup_path(b->spec, path) : -1;

	return fd < 0 || path_canonical(fd, real) < 0 ? -1 : take_fd(&fd);
}

static bool lies_in(const struct builder *b, const char *real, const char *named)
{
	char top[PATH_MAX];
	AUTO_CLOSE int fd = resolve(b, named, top);

	return fd >= 0 && path_within(real, top);
}

/* Everything beneath a private folder is allowed, so only its mount can keep a path read-only. */
static bool stays_writable(const struct builder *b, const char *real)
{
	const struct setting_value *writable = spec_value(b->spec, SET_FS_WRITABLE);

	for (size_t i = 0; i < writable->count; i++)
		if (lies_in(b, real, writable->strings[i]))
			return true;
	return !builder_has_allow_list(b) ||
	       lies_in(b, real, spec_value(b->spec, SET_WORKDIR)->text);
}

static int keep_mount(struct builder *b, struct kept_paths *kept, int fd, const char *path,
		      const char *real)
{
	struct kept_path *items, *item;

	if (!path_within(path, kept->folder) || strcmp(path, kept->folder) == 0)
		return 0;
	items = reallocarray(kept->items, kept->count + 1, sizeof(*items));
	if (!items)
		return -1;
	kept->items = items;
	item = &items[kept->count++];
	*item = (struct kept_path){ strdup(path), mount_clone(fd, "") };
	if (!item->path || item->mount < 0)
		return -1;
	return stays_writable(b, real) ? 0 : mount_restrict(item->mount, "", MOUNT_ATTR_RDONLY);
}

/* A path that is named from outside the folder may still lead into it. */
static int keep_path(struct builder *b, struct kept_paths *kept, const char *path)
{
	char real[PATH_MAX];
	AUTO_CLOSE int fd = resolve(b, path, real);

	return fd < 0 ? 0
		      : keep_mount(b, kept, fd, path_within(path, kept->folder) ? path : real,
				   real);
}

/* What the settings name inside a temporary folder must not vanish beneath the private one. */
static int find_all_kept(struct builder *b, struct kept_paths *kept, const char *command)
{
	static const enum setting_id lists[] = { SET_FS_READABLE, SET_FS_WRITABLE };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const struct setting_value *list = spec_value(b->spec, lists[i]);

		for (size_t j = 0; j < list->count; j++)
			if (keep_path(b, kept, list->strings[j]) < 0)
				return -1;
	}
	if (keep_path(b, kept, b->walls->control_dir) < 0 ||
	    keep_path(b, kept, spec_value(b->spec, SET_WORKDIR)->text) < 0)
		return -1;
	return keep_path(b, kept, command);
}

static int attach_kept(const struct kept_paths *kept, int top)
{
	for (size_t i = 0; i < kept->count; i++) {
		const struct kept_path *item = &kept->items[i];
		AUTO_CLOSE int place = -1;
		struct stat status;

		if (fstat(item->mount, &status) < 0)
			return -1;
		place = mount_point_make(top, item->path + strlen(kept->folder), 0755,
					 S_ISDIR(status.st_mode) ? S_IFDIR | 0755 : S_IFREG | 0644);
		if (place < 0 || mount_attach(item->mount, place, "") < 0)
			return -1;
	}
	return 0;
}

static void free_kept(struct kept_paths *kept)
{
	for (size_t i = 0; i < kept->count; i++) {
		free(kept->items[i].path);
		fd_close(&kept->items[i].mount);
	}
	free(kept->items);
}

/* pam_tmpdir has made a folder for the account in the host's /tmp, and names it in TMPDIR. */
static void repeat_tmpdir(struct builder *b, int host, int own)
{
	AUTO_CLOSE int folder = -1;
	char path[32];

	text_format(path, sizeof(path), "user/%u", b->user.uid);
	if (faccessat(host, path, F_OK, AT_EACCESS) == 0 &&
	    (folder = mount_point_make(own, path, 0711, S_IFDIR | 0700)) < 0)
		ticket_warn(b->ticket, "private_tmp: cannot make %s in it: %s", path,
			    strerror(errno));
}

static int replace(struct builder *b, const char *path, const char *in_store)
{
	__attribute__((cleanup(free_kept))) struct kept_paths kept = { .folder = path };
	AUTO_CLOSE int place = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), mount = -1;

	if (place < 0 && errno == ENOENT)
		return 0;
	if (place < 0 || (mount = store_clone(b, in_store)) < 0 || noexec_mark(b, mount) < 0)
		return fail_errno(b->err, "private_tmp: cannot prepare %s", path);
	if (builder_as_user(b) < 0)
		return -1;
	if (find_all_kept(b, &kept, b->command) < 0)
		return fail_errno(b->err, "private_tmp: cannot keep the paths named in %s", path);
	if (strcmp(path, "/tmp") == 0)
		repeat_tmpdir(b, place, mount);
	if (builder_as_self(b) < 0)
		return -1;
	if (mount_attach(mount, place, "") < 0 || attach_kept(&kept, mount) < 0)
		return fail_errno(b->err, "private_tmp: cannot mount %s", path);
	return 0;
}

int tmp_make_private(struct builder *b)
{
	if (!spec_limited(b->spec, SET_PRIVATE_TMP))
		return 0;
	if (!builder_has_mounts(b))
		return builder_cannot(b, SET_PRIVATE_TMP, b->no_mounts);
	if (store_open(b) < 0 || provide(b) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (replace(b, folders[i].path, folders[i].in_store) < 0)
			return -1;
	b->has_private_tmp = true;
	return 0;
}
