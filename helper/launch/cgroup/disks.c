/* The disks that a cap on I/O applies to. */
#include "launch/cgroup/disks.h"

#include <limits.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"

static bool read_line(DIR *disks, const char *disk, const char *file, char *line, size_t size)
{
	char path[PATH_MAX];

	if (!text_format(path, sizeof(path), "%s/%s", disk, file) ||
	    fd_read_file(dirfd(disks), path, line, size) <= 0)
		return false;
	line[strcspn(line, "\n")] = '\0';
	return true;
}

int disks_each(int (*visit)(const char *device, void *context), void *context)
{
	AUTO_CLOSEDIR DIR *disks = opendir("/sys/block");
	const struct dirent *entry;
	int result = disks ? 0 : -1;

	while (result >= 0 && (entry = readdir(disks))) {
		char device[32], sectors[32];

		/*
		 * Memory is no disk. One path of a multipath disk has no number, and an unused loop
		 * device no size.
		 */
		if (!text_starts(entry->d_name, "zram") && !text_starts(entry->d_name, "ram") &&
		    read_line(disks, entry->d_name, "dev", device, sizeof(device)) &&
		    read_line(disks, entry->d_name, "size", sectors, sizeof(sectors)) &&
		    strcmp(sectors, "0") != 0)
			result = visit(device, context);
	}
	return result;
}
