/* Memory that no process's figures need show. */
#include "supervisor/parked.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

#define MEMFD_PREFIX "/memfd:"
#define SEGMENT_PREFIX "/SYSV"

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Where the inode is in the sorted array, or where it would go. */
static size_t position(const struct parked *parked, ino_t inode)
{
	size_t low = 0, high = parked->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (parked->inodes[middle] < inode)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool contains(const struct parked *parked, ino_t inode)
{
	size_t at = position(parked, inode);

	return at < parked->count && parked->inodes[at] == inode;
}

static void insert(struct parked *parked, ino_t inode)
{
	size_t at = position(parked, inode);

	/* Without room the file may be counted twice, which errs on the safe side. */
	if (!ARRAY_RESERVE(parked->inodes, parked->room, parked->count))
		return;
	memmove(parked->inodes + at + 1, parked->inodes + at,
		(parked->count++ - at) * sizeof(parked->inodes[0]));
	parked->inodes[at] = inode;
}

static void find_files(struct parked *parked, struct member *member)
{
	AUTO_CLOSEDIR DIR *fds = opendir(proc_path(member->living_tid, "fd").text);
	int fd;

	while ((fd = proc_next_number(fds)) >= 0) {
		char name[16], target[sizeof(MEMFD_PREFIX)] = "";
		struct stat file;

		/* The link first: stat() on a file of a hung network file system would never
		 * return. */
		text_format(name, sizeof(name), "%d", fd);
		if (readlinkat(dirfd(fds), name, target, sizeof(target) - 1) < 0 ||
		    !starts_with(target, MEMFD_PREFIX) || fstatat(dirfd(fds), name, &file, 0) < 0 ||
		    file.st_blocks == 0 || contains(parked, file.st_ino))
			continue;
		insert(parked, file.st_ino);
		member->parked += (int64_t)file.st_blocks * S_BLKSIZE;
	}
}

struct segments parked_segments(const struct sandbox *sandbox, key_t key)
{
	enum {
		KEY,
		SIZE = 3,
		CREATOR = 9,
		CHANGED = 13,
		RESIDENT,
		SWAPPED,
		COLUMNS
	};
	AUTO_FCLOSE FILE *table = fopen("/proc/sysvipc/shm", "re");
	struct segments segments = { 0 };
	char line[512];

	while (table && fgets(line, sizeof(line), table)) {
		int64_t column[COLUMNS];
		char *next = line;

		for (size_t i = 0; i < COLUMNS; i++)
			column[i] = strtoll(next, &next, 10);
		segments.has_key |= key != 0 && column[KEY] == key;
		/* Segments outlive processes. An account answers for all of its own; a run cannot.
		 */
		if (column[CREATOR] != sandbox->address.uid ||
		    (sandbox_is_run(sandbox) &&
		     (!sandbox->memory.uses_segments || column[CHANGED] < sandbox->began_unix)))
			continue;
		segments.size += MIN(column[SIZE], INT64_MAX / 2 - segments.size);
		segments.resident += column[RESIDENT] + column[SWAPPED];
	}
	return segments;
}

void parked_find(struct sandbox *sandbox, struct parked *parked)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		member->parked = 0;
		if (!member->dying)
			find_files(parked, member);
		parked->in_files += member->parked;
	}
	parked->in_segments = parked_segments(sandbox, 0).resident;
}

void parked_free(struct parked *parked)
{
	free(take_ptr(parked->inodes));
}

int64_t parked_mapped_by(const struct parked *parked, const struct member *member)
{
	AUTO_FCLOSE FILE *maps = NULL;
	AUTO_FREE char *line = NULL;
	bool counted = false;
	int64_t total = 0;
	size_t size = 0;

	if (parked->in_files == 0 && parked->in_segments == 0)
		return 0;
	maps = fopen(proc_path(member->living_tid, "smaps").text, "re");
	while (maps && getline(&line, &size, maps) > 0) {
		struct proc_mapping mapping;

		if (proc_parse_mapping(line, &mapping))
			counted = starts_with(mapping.path, MEMFD_PREFIX)
					  ? contains(parked, (ino_t)mapping.inode)
					  : parked->in_segments > 0 &&
						    starts_with(mapping.path, SEGMENT_PREFIX);
		else if (counted && starts_with(line, "Pss:"))
			total += strtoll(line + strlen("Pss:"), NULL, 10) * KIB;
	}
	return total;
}
