/*
 * The layer over a root image. A path's folder is looked up in the image as if that were /, and the
 * layer is then filled with no link followed. Its last name takes the place of the image's, even
 * of a link.
 */
#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "launch/mounts/root.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

static int open_in_image(const struct root_layer *layer, const char *path, int flags)
{
	int fd, tries = 0;

	/* EAGAIN: there was a mount or a rename somewhere while ".." was followed. */
	do
		fd = path_open(layer->image, path, O_PATH | flags, RESOLVE_IN_ROOT);
	while (fd < 0 && errno == EAGAIN && ++tries < 100);
	return fd;
}

bool layer_image_has(const struct root_layer *layer, const char *path)
{
	AUTO_CLOSE int fd = open_in_image(layer, path, 0);

	return fd >= 0;
}

static int resolve(const struct root_layer *layer, const char *path, char real[PATH_MAX])
{
	AUTO_CLOSE int folder = -1;
	char way[PATH_MAX];
	size_t length;

	text_format(way, sizeof(way), "%s", path);
	do {
		*strrchr(way, '/') = '\0';
		folder = open_in_image(layer, way[0] ? way : "/", O_DIRECTORY);
	} while (folder < 0 && way[0] && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP));
	length = strlen(way);
	if (folder < 0 || path_canonical(folder, way) < 0)
		return -1;
	if (strlen(way) >= layer->prefix &&
	    text_format(real, PATH_MAX, "%s%s", way[1] ? way + layer->prefix : "", path + length))
		return 0;
	errno = ENAMETOOLONG;
	return -1;
}

/* Returns the layer's folder for a path, and leaves its last name in *name. */
static int make_folder(const struct root_layer *layer, const char *path, char real[PATH_MAX],
		       const char **name)
{
	char *slash;

	if (resolve(layer, path, real) < 0)
		return -1;
	slash = strrchr(real, '/');
	*slash = '\0';
	*name = slash + 1;
	return mount_point_make(layer->files, real, 0755, S_IFDIR | 0755);
}

int layer_make_place(struct root_layer *layer, const char *path, bool folder, char real[PATH_MAX])
{
	AUTO_CLOSE int place = -1;

	if (resolve(layer, path, real) < 0)
		return -1;
	place = mount_point_make(layer->files, real, 0755, folder ? S_IFDIR | 0755 : S_IFREG);
	return place < 0 ? -1 : 0;
}

int layer_create(struct root_layer *layer, const char *path, mode_t mode)
{
	char real[PATH_MAX];
	const char *name;
	AUTO_CLOSE int folder = make_folder(layer, path, real, &name);

	return folder < 0 ? -1
			  : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

int layer_link(struct root_layer *layer, const char *path, const char *target)
{
	char real[PATH_MAX];
	const char *name;
	AUTO_CLOSE int folder = make_folder(layer, path, real, &name);

	return folder < 0 ? -1 : symlinkat(target, folder, name);
}

static bool is_carried(const struct root_layer *layer, const char *real)
{
	for (size_t i = 0; i < layer->carried.count; i++)
		if (path_within(real, layer->carried.items[i].path))
			return true;
	return false;
}

static int open_source(const struct builder *b, const char *source)
{
	AUTO_CLOSE int fd = -1;
	int cause;

	if (rights_borrow(&b->user) < 0)
		return -1;
	fd = lookup_path(b->spec, source);
	cause = errno;
	if (rights_return(&b->user) < 0)
		return -1;
	errno = cause;
	return take_fd(&fd);
}

int layer_carry(struct root_layer *layer, const char *source, const char *path, bool writable)
{
	AUTO_CLOSE int fd = open_source(layer->b, source);
	char real[PATH_MAX];
	struct grant *entry;
	struct stat status;

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == EACCES ||
				       errno == LOOKUP_STEERED
			       ? 0
			       : -1;
	if (fstat(fd, &status) < 0 ||
	    layer_make_place(layer, path, S_ISDIR(status.st_mode), real) < 0)
		return -1;
	if (is_carried(layer, real))
		return 0;
	entry = grants_add_path(&layer->carried, real, 0, (struct cause){ SET_ROOT, 0 });
	if (!entry || (entry->mount = mount_clone(fd, "")) < 0)
		return -1;
	return writable ? noexec_mark(layer->b, entry->mount)
			: mount_restrict(entry->mount, "", MOUNT_INERT | MOUNT_ATTR_RDONLY);
}
