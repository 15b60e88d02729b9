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

int layer_carry(struct root_layer *layer, const char *source, const char *path, bool writable)
{
	AUTO_CLOSE int fd = -1;
	char real[PATH_MAX];
	struct stat status;

	if (builder_look_up(layer->b, source, &fd) < 0)
		return -1;
	if (fd < 0 &&
	    (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == LOOKUP_STEERED))
		return 0;
	if (fd < 0 || path_status(fd, "", &status) < 0 ||
	    layer_make_place(layer, path, S_ISDIR(status.st_mode), real) < 0)
		return -1;
	if (grants_hold(&layer->carried, real))
		return 0;
	return grants_add_mount(&layer->carried, real, fd,
				writable ? noexec_flags(layer->b)
					 : MOUNT_INERT | MOUNT_ATTR_RDONLY);
}
