/* Making a place to mount something on. */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

int mount_point_make(int top, const char *path, mode_t way, mode_t end)
{
	AUTO_CLOSE int at = dup(top);
	char names[PATH_MAX], *rest, *name, *next;

	text_format(names, sizeof(names), "%s", path);
	for (name = strtok_r(names, "/", &rest); name && at >= 0; name = next) {
		AUTO_CLOSE int parent = take_fd(&at);
		mode_t mode;

		next = strtok_r(NULL, "/", &rest);
		mode = next ? S_IFDIR | way : end;
		if ((S_ISDIR(mode) ? mkdirat(parent, name, mode & ALLPERMS)
				   : mknodat(parent, name, mode, 0)) < 0 &&
		    errno != EEXIST)
			return -1;
		at = path_open(parent, name, O_PATH, RESOLVE_NO_SYMLINKS);
	}
	return take_fd(&at);
}

int mount_point_imitate(int folder, const struct grant *entry)
{
	const char *name = basename(entry->path);

	if (entry->named)
		return symlinkat(entry->named, folder, name);
	return entry->folder ? mkdirat(folder, name, 0) : mknodat(folder, name, S_IFREG, 0);
}

int mount_point_folder(void)
{
	return mount_new("tmpfs", MOUNT_OPTIONS("source", "sandlock", "mode", "0755"), MOUNT_INERT);
}
