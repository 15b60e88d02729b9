/* What a supervisor keeps for the walls from one login to the next. */
#pragma once

#include "lib/view/view.h"

#define SHARED_MAX_FDS 22
#define SHARED_DATA_SIZE 1024

/* Supervisors outlive an upgrade, so this list and struct shared_state only grow, at the end. */
enum shared_fd {
	SHARED_USER_NS, /* of an ordinary user's `run` */
	SHARED_FOLDER_NS,
	SHARED_NET_NS,
	SHARED_VIEW,					  /* one for each enum view_file */
	SHARED_WORKSPACE = SHARED_VIEW + VIEW_FILE_COUNT, /* an unnamed run's hold on it */
	SHARED_PRIVATE_NS,
	SHARED_PRIVATE_FIREWALL, /* the connection to it */
	SHARED_TMP,		 /* the file system of private_tmp */
	SHARED_SHM,		 /* the /dev/shm that max_memory brings */
	SHARED_IPC_NS,
	SHARED_SEGMENTS, /* this and the next two are its tables in /proc/sysvipc */
	SHARED_SEMAPHORES,
	SHARED_MESSAGES,
	SHARED_INIT, /* a socket to the first process of a run's PID namespace */
	/* These four are file systems that the supervisor only looks at, to say when one is full.
	 */
	SHARED_TERMINALS,
	SHARED_QUEUES,
	SHARED_OWN,	  /* the folders that fs_base = "full" brings */
	SHARED_DISK,	  /* the workspace, under max_disk */
	SHARED_REMOVABLE, /* the folder of the places on which copies of the host's devices sit */
	SHARED_FD_COUNT
};

/* Where the view is mounted nobody asks for that file, and its place holds the others' folder. */
#define SHARED_FIGURES (SHARED_VIEW + VIEW_ONLINE)

/* What System V objects take of the kernel's memory, beside their contents. */
#define IPC_OBJECT_BYTES 512
#define IPC_SEGMENT_BYTES 2048
#define IPC_SEMAPHORE_BYTES 64
#define IPC_MESSAGE_BYTES 80

enum ipc_kind {
	IPC_SEGMENTS,
	IPC_SEMAPHORES,
	IPC_SEMAPHORE_SETS,
	IPC_QUEUES,
	IPC_POSIX_QUEUES,
	IPC_KIND_COUNT
};

/* What the kernel's limit on one kind follows from. All zeros if root has not set it. */
struct ipc_limit {
	uint64_t host;	     /* the host's own */
	uint64_t bytes_each; /* of max_memory */
};

/* Leaves room for a few of each, which any budget that can run a program can bear. */
static inline uint64_t ipc_limit_under(struct ipc_limit limit, uint64_t max_memory)
{
	return MIN(limit.host, MAX(max_memory / MAX(limit.bytes_each, 1), 4));
}

struct shared_state {
	struct view_cpus cpus;	    /* what the CPU files show */
	uint32_t generation;	    /* of the CPU files: earlier logins keep those that they have */
	bool view_in_shared_folder; /* otherwise the virtual files are memfds */
	int64_t tmp_size;
	pid_t relay;
	bool has_host_rules;	      /* the host's firewall has rules for the account */
	int64_t terminals, disk_size; /* the caps on SHARED_TERMINALS and SHARED_DISK */
	struct ipc_limit ipc[IPC_KIND_COUNT];
	bool shows_servers; /* the shared folder has places for their sockets */
};

/*
 * What the logins of one sandbox have in common, such as a private /tmp. The supervisor keeps it
 * for as long as the sandbox lives, and hands it to each later login. Only one login of a sandbox
 * is prepared at a time.
 */
struct shared {
	int fds[SHARED_MAX_FDS]; /* -1 where there is none */
	union {
		unsigned char data[SHARED_DATA_SIZE]; /* as it is sent; zero in a new sandbox */
		struct shared_state state;
	};
};

_Static_assert(SHARED_FD_COUNT <= SHARED_MAX_FDS, "too many shared descriptors");
_Static_assert(sizeof(struct shared_state) <= SHARED_DATA_SIZE, "too much shared data");
