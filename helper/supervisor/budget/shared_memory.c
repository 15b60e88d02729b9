/* Memory that no process's figures need show. */
#include "supervisor/budget/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/base/caps.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/budget/backend.h"

#define MEMFD_PREFIX "/memfd:"
#define SHARED_PREFIX "/dev/zero (deleted)"
#define NAMED_SHARED_PREFIX "[anon_shmem:"
#define SEGMENT_PREFIX "/SYSV"

/* The most that the kernel buffers for each, by default. */
#define SOCKET_WEIGHT (8 * MIB)
#define PIPE_WEIGHT MIB

static int by_inode(const void *one, const void *other)
{
	ino_t a = *(const ino_t *)one, b = *(const ino_t *)other;

	return (a > b) - (a < b);
}

static bool contains(const struct shared_memory *found, ino_t inode)
{
	return tfind(&inode, &found->inodes, by_inode) != NULL;
}

/* Returns what it added. */
static int64_t count(struct shared_memory *found, struct member *member, ino_t inode, int64_t bytes)
{
	ino_t *key;

	if (bytes == 0 || contains(found, inode))
		return 0;
	/* Without room the file may be counted twice, which errs on the safe side. */
	key = malloc(sizeof(*key));
	if (key)
		*key = inode;
	if (key && !tsearch(key, &found->inodes, by_inode))
		free(key);
	member->shared_memory += bytes;
	member->writes_files = true;
	return bytes;
}

static void spend_effort(struct sandbox *sandbox, struct shared_memory *found)
{
	if (++found->effort == LONG_SEARCH && found->on_long_search)
		found->on_long_search(sandbox);
}

/* Never asks a file system's server, which might not answer. */
static void weigh_named_file(struct shared_memory *found, struct member *member, int fds,
			     const char *name)
{
	struct stat file, link;

	if (fstatat(fds, name, &link, AT_SYMLINK_NOFOLLOW) < 0 || !(link.st_mode & S_IWUSR) ||
	    path_status(fds, name, &file) < 0 || !S_ISREG(file.st_mode) ||
	    containers_find(&found->mounts, file.st_dev))
		return;
	for (size_t i = 0; i < found->device_count; i++) {
		if (found->devices[i] != file.st_dev)
			continue;
		/* Each tmpfs numbers its own files. */
		count(found, member,
		      file.st_ino ^ (ino_t)minor(file.st_dev) << 8 * (sizeof(ino_t) - 2),
		      (int64_t)file.st_blocks * S_BLKSIZE);
		member->writes_files = true;
		return;
	}
}

static void find_open_files(struct sandbox *sandbox, struct shared_memory *found,
			    struct member *member)
{
	AUTO_CLOSEDIR DIR *fds = opendir(proc_path(member->living_tid, "fd").text);
	int fd;

	while ((fd = proc_next_number(fds)) >= 0) {
		char name[16], target[sizeof(MEMFD_PREFIX)] = "";
		struct stat file;

		spend_effort(sandbox, found);
		/* The link first: stat() on a hung network file system would never return. */
		text_format(name, sizeof(name), "%d", fd);
		if (readlinkat(dirfd(fds), name, target, sizeof(target) - 1) <= 0)
			continue;
		if (text_starts(target, MEMFD_PREFIX) && fstatat(dirfd(fds), name, &file, 0) == 0)
			found->in_memfds += count(found, member, file.st_ino,
						  (int64_t)file.st_blocks * S_BLKSIZE);
		else if (text_starts(target, "socket:"))
			member->buffers += SOCKET_WEIGHT;
		else if (text_starts(target, "pipe:"))
			member->buffers += PIPE_WEIGHT;
		else if (target[0] == '/' && found->device_count > 0)
			weigh_named_file(found, member, dirfd(fds), name);
	}
}

static bool is_memory_file(const struct proc_mapping *mapping)
{
	return text_starts(mapping->path, MEMFD_PREFIX) ||
	       text_starts(mapping->path, SHARED_PREFIX) ||
	       text_starts(mapping->path, NAMED_SHARED_PREFIX);
}

/* Only a login's supervisor may look at the file behind a mapping. */
static int64_t size_behind(const struct member *member, const struct proc_mapping *mapping)
{
	char path[96];
	struct stat file = { 0 };
	int errnum;

	text_format(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		    member->living_tid, mapping->start, mapping->end);
	errnum = caps_switch(CAP_CHECKPOINT_RESTORE, true) < 0 || stat(path, &file) < 0 ? errno : 0;
	if (caps_switch(CAP_CHECKPOINT_RESTORE, false) < 0 || errnum == ENOENT)
		return 0;
	if (errnum == 0)
		return file.st_ino == mapping->inode ? (int64_t)file.st_blocks * S_BLKSIZE : 0;
	/* A memfd is filled and then mapped; plain shared memory may be a mere reservation. */
	return text_starts(mapping->path, MEMFD_PREFIX) ? (int64_t)(mapping->end - mapping->start)
							: 0;
}

/* Shared memory stays when its pages leave the page tables, and a memfd when it is closed. */
static void find_mapped_files(struct sandbox *sandbox, struct shared_memory *found,
			      struct member *member)
{
	AUTO_MAPS struct proc_maps maps = proc_maps_open(member->living_tid);
	struct proc_mapping mapping;

	while (proc_maps_next(&maps, &mapping)) {
		spend_effort(sandbox, found);
		if (is_memory_file(&mapping) && !contains(found, (ino_t)mapping.inode))
			found->in_memfds += count(found, member, (ino_t)mapping.inode,
						  size_behind(member, &mapping));
	}
}

void shared_memory_find(struct sandbox *sandbox, struct shared_memory *found)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		member->buffers = member->in_mounts = 0;
		member->shared_memory = member->dying ? 0 : member->container_ipc;
		found->container_ipc += member->shared_memory;
		member->writes_files = false;
	}
	found->in_memfds += found->container_ipc + containers_weigh_files(sandbox, &found->mounts);
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (!member->dying)
			find_open_files(sandbox, found, member);
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (!member->dying &&
		    !sandbox->backend->would_block(sandbox, member, FILES_MAPPINGS))
			find_mapped_files(sandbox, found, member);
}

void shared_memory_free(struct shared_memory *found)
{
	tdestroy(take_ptr(found->inodes), free);
	free(take_ptr(found->devices));
	free(take_ptr(found->mounts.items));
}

static bool is_counted(const struct shared_memory *found, const struct proc_mapping *mapping)
{
	if (is_memory_file(mapping))
		return contains(found, (ino_t)mapping->inode);
	if (containers_find(&found->mounts, mapping->device))
		return true;
	if (found->in_shm > 0 && found->device_count > 0 && mapping->device == found->devices[0])
		return true;
	return found->segments.resident + found->container_ipc > 0 &&
	       text_starts(mapping->path, SEGMENT_PREFIX);
}

int64_t shared_memory_mapped_by(const struct shared_memory *found, const struct member *member)
{
	AUTO_FCLOSE FILE *maps = NULL;
	AUTO_FREE char *line = NULL;
	bool counted = false;
	int64_t total = 0;
	size_t size = 0;

	if (found->in_memfds == 0 && found->in_shm == 0 && found->segments.resident == 0)
		return 0;
	maps = fopen(proc_path(member->living_tid, "smaps").text, "re");
	while (maps && getline(&line, &size, maps) > 0) {
		struct proc_mapping mapping;

		if (proc_parse_mapping(line, &mapping))
			counted = is_counted(found, &mapping);
		else if (counted && text_starts(line, "Pss:"))
			total += strtoll(line + strlen("Pss:"), NULL, 10) * KIB;
	}
	return total;
}
