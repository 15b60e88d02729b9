/* Memory that no process's figures need show: memfds, shared mappings and System V segments. */
#pragma once

#include "supervisor/state/sandbox.h"

struct shared_memory {
	int64_t in_files, in_segments;
	ino_t *inodes; /* of the files, sorted */
	size_t count;
	int64_t effort; /* descriptors and mappings looked at */
	/* In a cgroup: the file systems in memory whose files are charged to it. */
	dev_t *devices;
	size_t device_count;
};

/* Also sets each member's `shared_memory`: a file goes to the first member found to have it. */
void shared_memory_find(struct sandbox *sandbox, struct shared_memory *found);
void shared_memory_free(struct shared_memory *found);

/* How much of the member's share of shared memory is in `found` as well. */
int64_t shared_memory_mapped_by(const struct shared_memory *found, const struct member *member);

struct segments {
	int64_t size, resident; /* of all the sandbox's System V segments */
	int64_t inherited;	/* the part of `resident` that is older than the sandbox */
	bool has_key;		/* some segment, whoever's, has the key asked about */
};

struct segments shared_memory_segments(const struct sandbox *sandbox, key_t key);
