/* Holding what a container makes for itself to the sandbox's limits. */
#pragma once

#include "supervisor/state/sandbox.h"

/* File systems of one type that containers have mounted. */
struct container_mounts {
	struct container_mount {
		dev_t device;
		int64_t amount;	       /* bytes, or terminals; -1 if it could not be reached */
		struct member *holder; /* a member of the oldest namespace that has it */
	} * items;
	size_t count;
};

/* Answers CALL_MOUNT, which is trapped only for a new file system. */
void containers_mount_request(struct sandbox *sandbox, struct login *login,
			      const struct call *call);

/* Adds each tmpfs to its holder's `shared_memory`, and returns their sum. Free found->items. */
int64_t containers_weigh_files(struct sandbox *sandbox, struct container_mounts *found);
struct container_mount *containers_find(const struct container_mounts *mounts, dev_t device);

/* The terminals in use in the sandbox's own devpts, and in those of its containers. */
int64_t containers_count_terminals(struct sandbox *sandbox);
