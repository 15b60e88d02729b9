/* Memory that no process's figures need show: memfds, shared mappings, files and segments. */
#pragma once

#include "supervisor/budget/ipc.h"

struct shared_memory {
	int64_t in_memfds; /* and in shared mappings */
	/* A cgroup counts these itself, and they are left at 0 there. */
	int64_t in_shm;
	struct segments segments;
	ino_t *inodes; /* of the files, sorted */
	size_t count;
	int64_t effort; /* descriptors and mappings looked at */
	/* The file systems in memory whose files count as the sandbox's. */
	dev_t *devices;
	size_t device_count;
};

/* Also sets each member's `shared_memory`: a file goes to the first member found to have it. */
void shared_memory_find(struct sandbox *sandbox, struct shared_memory *found);
void shared_memory_free(struct shared_memory *found);

/* How much of the member's share of shared memory is in `found` as well. */
int64_t shared_memory_mapped_by(const struct shared_memory *found, const struct member *member);
