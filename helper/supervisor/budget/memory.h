/* max_memory. */
#pragma once

#include "supervisor/budget/containers.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/state/sandbox.h"

/* ipc.c: memory that lasts until it is removed: System V objects and the private /dev/shm. */

struct segments {
	int64_t size, resident; /* of all the sandbox's System V segments */
	int64_t on_host;	/* the size of those that are the host's, and may outlive it */
	bool has_key;		/* some segment has the key asked about */
};

/* Call it when a thread asks for a segment, which may be in the host's namespace. */
void ipc_note_request(struct sandbox *sandbox, pid_t tid);
struct segments ipc_segments(const struct sandbox *sandbox, key_t key);

/* Lets a call through that may make an IPC object, and says so if the kernel has no room for it. */
void ipc_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* The kernel's memory for the sandbox's semaphores and messages. */
int64_t ipc_semaphores_and_messages(const struct sandbox *sandbox);

/* What the files in the sandbox's own /dev/shm take, and its device; 0 if it has none. */
int64_t ipc_files(const struct sandbox *sandbox);
dev_t ipc_files_device(const struct sandbox *sandbox);

/* shared_memory.c: memfds, shared mappings and files, which may be in no process's figures. */

/* A search of more descriptors and mappings leaves the meter blind for too long. */
#define LONG_SEARCH 32768

struct shared_memory {
	/* The back end sets these, or leaves out what the kernel counts for it. */
	int64_t in_shm, semaphores_and_messages;
	struct segments segments;
	dev_t *devices; /* the file systems in memory whose files count as the sandbox's */
	size_t device_count;
	void (*on_long_search)(struct sandbox *sandbox);

	struct container_mounts mounts;
	int64_t container_ipc; /* what containers' System V objects count as */
	int64_t in_memfds;     /* and in shared mappings, in those mounts and in those objects */
	void *inodes;	       /* of the files, for tfind() */
	int64_t effort;	       /* descriptors and mappings looked at */
};

/* A back end's way to call shared_memory_find(). */
typedef void shared_memory_search(struct sandbox *sandbox, struct shared_memory *found);

/* Also sets each member's `shared_memory`: a file goes to the first member found to have it. */
void shared_memory_find(struct sandbox *sandbox, struct shared_memory *found);
void shared_memory_free(struct shared_memory *found);

/* How much of the member's share of shared memory is in `found` as well. */
int64_t shared_memory_mapped_by(const struct shared_memory *found, const struct member *member);

/* claims.c: memory that was granted and has not been touched yet. */

/* The member's thread has been granted so many bytes. */
void claim_add(struct sandbox *sandbox, struct member *member, pid_t tid, int64_t bytes);

/* Before a sample, so that one which is taken after the call is known to be. */
void claim_check_call(struct member *member);

/* The member was sampled, and has grown by so many bytes. */
void claim_update(struct sandbox *sandbox, struct member *member, int64_t grown);

/* By how much a running munmap() overstates its claim. Slow, so call it last. */
int64_t claim_being_unmapped(const struct member *member);

/* memory.c: how much the sandbox uses, and what happens when that is too much. */

/* Exact figures that nothing depends on take at most this part of the time. */
#define BACKGROUND_RATIO 100

/* What a shell needs to remove the files that fill its sandbox. */
#define ROOM_TO_TIDY (8 * MIB)

/* Reads the member's cheap figures. `faults` is how many it has had since the last sample. */
void memory_sample(struct sandbox *sandbox, struct member *member, int64_t faults);
void memory_part(struct sandbox *sandbox, struct member *member);
void memory_sample_claimants(struct sandbox *sandbox);

/* Makes each member's part exact, and memory.used their sum. This walks all their page tables. */
void memory_weigh(struct sandbox *sandbox, shared_memory_search *search);

/* Exact figures, if anything has changed and the last walk is long enough ago to afford another. */
void memory_refresh(struct sandbox *sandbox);

/* The cap, and as much of the reserve as the logins entitled to it are using. */
int64_t memory_allowance(const struct sandbox *sandbox);

/* What decide_blame() goes by. Its rises are those since memory_note_use(). */
struct memory_facts memory_facts(const struct sandbox *sandbox);
void memory_note_use(struct sandbox *sandbox);

/* No death frees a file, so however many there are, the processes keep some room. */
void memory_allow_unfreeable(struct sandbox *sandbox, int64_t at_least);

/* These act on the figures of the last weighing. A kill returns how much it takes off the use. */
struct member *memory_victim(const struct sandbox *sandbox, enum blame blame);
int64_t memory_kill(struct sandbox *sandbox, struct member *victim, int64_t use, enum blame blame);
void memory_kill_until_it_fits(struct sandbox *sandbox, int64_t use, int64_t allowed);

/* Brings the files of the smaller machine up to date, if the figures have moved. */
void memory_show(struct sandbox *sandbox);

struct view_figures memory_figures(const struct sandbox *sandbox);
