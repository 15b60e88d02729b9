/* Paths and the descriptors that stand for them. */
#include "lib/base/path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

int path_open(int dir, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (unsigned int)flags | O_CLOEXEC, .resolve = resolve };

	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

int path_open_cached(int dir, const char *path)
{
	int fd, tries = 0;

	/* A mount or a rename anywhere on the host gives EAGAIN too. */
	do
		fd = path_open(dir, path, O_PATH | O_NOFOLLOW,
			       RESOLVE_CACHED | RESOLVE_NO_SYMLINKS);
	while (fd < 0 && errno == EAGAIN && ++tries < 8);
	return fd;
}

int path_status(int dir, const char *path, struct stat *status)
{
	struct statx file;

	if (statx(dir, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &file) < 0)
		return -1;
	*status = (struct stat){ .st_dev = makedev(file.stx_dev_major, file.stx_dev_minor),
				 .st_ino = file.stx_ino,
				 .st_mode = file.stx_mode,
				 .st_uid = file.stx_uid,
				 .st_rdev = makedev(file.stx_rdev_major, file.stx_rdev_minor),
				 .st_size = (off_t)file.stx_size,
				 .st_blocks = (blkcnt_t)file.stx_blocks,
				 .st_atime = file.stx_atime.tv_sec,
				 .st_mtime = file.stx_mtime.tv_sec };
	return 0;
}

bool path_is_remote(int fd)
{
	static const uint32_t local[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
					  TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC };
	struct statfs system = { 0 };

	(void)fstatfs(fd, &system);
	for (size_t i = 0; i < ARRAY_SIZE(local); i++)
		if ((uint32_t)system.f_type == local[i])
			return false;
	return true;
}

int path_make_dir(int dir, const char *name, mode_t mode)
{
	if (mkdirat(dir, name, mode) < 0 && errno != EEXIST)
		return -1;
	return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int path_make_dirs(const char *dir, mode_t mode)
{
	char path[PATH_MAX];
	mode_t mask = umask(0);
	int result = 0;

	text_format(path, sizeof(path), "%s", dir);
	for (char *slash = strchr(path + 1, '/'); slash && result == 0;
	     slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		result = mkdir(path, 0755) < 0 && errno != EEXIST ? -1 : 0;
		*slash = '/';
	}
	if (result == 0 && mkdir(path, mode) < 0 && errno != EEXIST)
		result = -1;
	umask(mask);
	return result;
}

DIR *path_list(int dir)
{
	int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *list = fd < 0 ? NULL : fdopendir(fd);

	if (!list)
		fd_close(&fd);
	return list;
}

struct dirent *path_next(DIR *dir)
{
	struct dirent *entry;

	do {
		errno = 0;
		entry = readdir(dir);
	} while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
	return entry;
}

int64_t path_count(int dir)
{
	AUTO_CLOSEDIR DIR *list = path_list(dir);
	int64_t count = 0;

	while (list && path_next(list))
		count++;
	return !list || errno ? -1 : count;
}

struct short_text path_of_fd(int fd)
{
	struct short_text out;

	text_format(out.text, sizeof(out.text), "/proc/self/fd/%d", fd);
	return out;
}

int path_read_link(int dir, const char *name, char target[PATH_MAX])
{
	ssize_t length = readlinkat(dir, name, target, PATH_MAX);

	if (length == PATH_MAX)
		errno = ENAMETOOLONG;
	if (length < 0 || length == PATH_MAX)
		return -1;
	target[length] = '\0';
	return 0;
}

int path_canonical(int fd, char out[PATH_MAX])
{
	return path_read_link(AT_FDCWD, path_of_fd(fd).text, out);
}

void path_cut_name(char *path)
{
	char *slash = strrchr(path, '/');

	if (slash)
		slash[slash == path] = '\0';
}

bool path_within(const char *path, const char *top)
{
	size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);

	return strncmp(path, top, length) == 0 && (path[length] == '/' || path[length] == '\0');
}
