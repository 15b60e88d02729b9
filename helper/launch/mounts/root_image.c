/* Opening the image that `root` names. sshd reads its files as root, so it has to be root's. */
#include <endian.h>
#include <linux/magic.h>

#include "launch/mounts/root.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/state/workspace/image.h"

#define EROFS_START 1024
#define EROFS_BLOCK_BITS (EROFS_START + 12)
#define EROFS_BLOCKS (EROFS_START + 36)

int root_image_judge(const struct stat *status, const char *path, struct error *err)
{
	if (status->st_uid == 0 &&
	    (S_ISLNK(status->st_mode) || !(status->st_mode & (S_IWGRP | S_IWOTH))))
		return 0;
	return fail(err, "root: others than root can write %s; use chown root and chmod go-w",
		    path);
}

/* In a sticky folder on the way, such as /tmp, only root can replace what is root's. */
static int judge_name(const char *path, bool on_the_way, struct stat *status, struct error *err)
{
	if (lstat(path, status) < 0)
		return fail_errno(err, "root: cannot look at %s", path);
	if (on_the_way && status->st_mode & S_ISVTX)
		status->st_mode &= ~(mode_t)(S_IWGRP | S_IWOTH);
	return root_image_judge(status, path, err);
}

/* Judges each name on the way to a path, through every link. */
static int judge_way(const char *path, struct error *err)
{
	char target[PATH_MAX];
	struct path_walk walk;
	struct stat status;

	if (judge_name("/", true, &status, err) < 0)
		return -1;
	for (path_walk_begin(&walk, path); path_walk_next(&walk);) {
		if (walk.too_long)
			return fail(err, "root: cannot follow %s: %s", path,
				    strerror(ENAMETOOLONG));
		if (judge_name(walk.real, !walk.last, &status, err) < 0)
			return -1;
		if (S_ISLNK(status.st_mode) && (path_read_link(AT_FDCWD, walk.real, target) < 0 ||
						path_walk_follow(&walk, target) < 0))
			return fail_errno(err, "root: cannot follow %s", walk.real);
	}
	return 0;
}

/* There is no time to walk a whole system at a login; `check` does. */
static int judge_system_folders(int image, const char *path, struct error *err)
{
	static const char *const folders[] = { "etc",	"usr",	   "bin",     "lib",
					       "lib64", "usr/bin", "usr/lib", "usr/lib64" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		AUTO_CLOSE int fd = path_open(image, folders[i], O_PATH, RESOLVE_IN_ROOT);
		char shown[PATH_MAX];
		struct stat status;

		if (fd < 0 && errno == ENOENT)
			continue;
		text_format(shown, sizeof(shown), "%s/%s", path, folders[i]);
		if (fd < 0 || fstat(fd, &status) < 0)
			return fail_errno(err, "root: cannot open %s", shown);
		if (root_image_judge(&status, shown, err) < 0)
			return -1;
	}
	return 0;
}

static uint32_t word_at(const unsigned char *bytes, size_t offset)
{
	uint32_t word;

	memcpy(&word, bytes + offset, sizeof(word));
	return le32toh(word);
}

static const char *find_type(int file, off_t size, const char *path, struct error *err)
{
	unsigned char head[EROFS_BLOCKS + 4] = { 0 };

	if (pread(file, head, sizeof(head), 0) < 0)
		error_format(err, errno, "root: cannot read %s", path);
	else if (word_at(head, 0) == SQUASHFS_MAGIC)
		return "squashfs";
	else if (word_at(head, EROFS_START) != EROFS_SUPER_MAGIC_V1)
		error_format(err, 0, "root: %s is neither a folder nor a squashfs or erofs image",
			     path);
	/* The kernel mounts an erofs that is cut short. */
	else if (word_at(head, EROFS_BLOCKS) > size >> MIN(head[EROFS_BLOCK_BITS], 31))
		error_format(err, 0, "root: %s is damaged: it is cut short; make it anew", path);
	else
		return "erofs";
	return NULL;
}

/* All who mount one device get one file system, and so share its cache. */
static int mount_file(int found, const struct stat *status, const char *path, struct error *err)
{
	AUTO_CLOSE int file = -1, device = -1;
	struct short_text name;
	const char *type;
	int mount;

	if (geteuid() != 0)
		return fail(err, "root: only root can mount %s; unpack it, and name the folder",
			    path);
	file = open(path_of_fd(found).text, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return fail_errno(err, "root: cannot open %s", path);
	type = find_type(file, status->st_size, path, err);
	if (!type)
		return -1;
	device = image_share(file, &name);
	if (device < 0)
		return fail_errno(
			err, "root: no loop device for %s; unpack it, and name the folder", path);
	mount = mount_new(type, MOUNT_OPTIONS("source", name.text, "ro", NULL),
			  MOUNT_INERT | MOUNT_ATTR_RDONLY);
	if (mount < 0 && errno == ENODEV)
		return fail(err, "root: this kernel has no %s, which %s needs", type, path);
	if (mount < 0)
		return fail_errno(err,
				  "root: %s is damaged, or packed in a way that this kernel lacks "
				  "(see dmesg)",
				  path);
	return mount;
}

int root_image_open(const struct spec *spec, bool *detached, struct error *err)
{
	const char *path = spec_value(spec, SET_ROOT)->text;
	AUTO_CLOSE int found = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), image = -1;
	/* An ordinary user's run gains nothing by a system of their own making. */
	bool judged = geteuid() == 0;
	char real[PATH_MAX];
	struct stat status;

	if (found < 0 && errno == ENOTDIR)
		found = open(path, O_PATH | O_CLOEXEC);
	if (found < 0 || fstat(found, &status) < 0 || path_canonical(found, real) < 0)
		return fail_errno(err, "root: cannot open %s", path);
	if (judged && (judge_way(path, err) < 0 || root_image_judge(&status, path, err) < 0))
		return -1;
	/* The file that was opened may have been replaced since, so this stops at its folder. */
	*strrchr(real, '/') = '\0';
	if (judged && !path_within(path, real) && judge_way(real, err) < 0)
		return -1;
	*detached = !S_ISDIR(status.st_mode);
	if (*detached && !S_ISREG(status.st_mode))
		return fail(err, "root: %s is neither a folder nor a file", path);
	image = *detached ? mount_file(found, &status, path, err) : take_fd(&found);
	if (image < 0 || (judged && !*detached && judge_system_folders(image, path, err) < 0))
		return -1;
	return take_fd(&image);
}
