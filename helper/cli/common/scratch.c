/* A temporary folder that can be had even when the disk is full. */
#include "cli/common/scratch.h"

#include <sys/statvfs.h>

#include "lib/base/text.h"

#define SMALL_FILE (4 * KIB)

int64_t scratch_room(const char *path)
{
	struct statvfs disk;
	double room;

	if (statvfs(path, &disk) < 0 || disk.f_flag & ST_RDONLY)
		return -1;
	/* A file system gives a total of 0 for what it does not limit. */
	room = disk.f_blocks ? (double)disk.f_bavail * (double)disk.f_frsize : INT64_MAX / 2;
	if (disk.f_files)
		room = MIN(room, (double)disk.f_favail * SMALL_FILE);
	return (int64_t)MIN(room, (double)(INT64_MAX / 2));
}

int scratch_make(char path[PATH_MAX], const char *prefix, int64_t wanted, struct error *err)
{
	static const char *const others[] = { "/tmp", "/dev/shm" };
	const char *parent = SCRATCH_PARENT;

	for (size_t i = 0; i < ARRAY_SIZE(others) && scratch_room(parent) < wanted; i++)
		if (scratch_room(others[i]) > scratch_room(parent))
			parent = others[i];
	text_format(path, PATH_MAX, "%s/%s.XXXXXX", parent, prefix);
	return mkdtemp(path) ? 0 : fail_errno(err, "cannot make a folder in %s", parent);
}
