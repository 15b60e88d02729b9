/* Memory that lasts until it is removed: System V objects, and the sandbox's own /dev/shm. */
#pragma once

#include "supervisor/state/sandbox.h"

struct segments {
	int64_t size, resident; /* of all the sandbox's System V segments */
	int64_t on_host;	/* the size of those that are the host's, and may outlive it */
	bool has_key;		/* some segment has the key asked about */
};

/* Call it when a thread asks for a segment, which may be in the host's namespace. */
void ipc_note_request(struct sandbox *sandbox, pid_t tid);
struct segments ipc_segments(const struct sandbox *sandbox, key_t key);

/* The kernel's memory for the sandbox's semaphores and messages. */
int64_t ipc_semaphores_and_messages(const struct sandbox *sandbox);

/* What the files in the sandbox's own /dev/shm take, and its device; 0 if it has none. */
int64_t ipc_files(const struct sandbox *sandbox);
dev_t ipc_files_device(const struct sandbox *sandbox);
