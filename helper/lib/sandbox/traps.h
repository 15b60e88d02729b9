/* What a login's filter sends to the supervisor. */
#pragma once

#include <fcntl.h>
#include <seccomp.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/util.h"

/* Smaller requests for memory are not worth a round trip; the meter catches them as growth. */
#define FILTER_LARGE_REQUEST (4 * MIB)
/* Beside the first, these mark a reservation, a stack, or a part of a reservation being filled in.
 */
#define FILTER_MAPPING_KIND (MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK | MAP_GROWSDOWN | MAP_FIXED)

/* Linux 7.4: a signal cannot make a trapped call fail. */
#ifndef SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV
#define SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV (1UL << 6)
#endif

/* Groups of calls that go to the supervisor. Each is trapped only when a setting needs it. */
enum filter_trap {
	TRAP_FORK = 1 << 0,
	TRAP_MEMORY = 1 << 1,
	TRAP_EXEC = 1 << 2,
	TRAP_THREAD = 1 << 3,  /* takes the place of TRAP_FORK where the kernel counts */
	TRAP_RELEASE = 1 << 4, /* of a reported run: the calls that free much memory */
	TRAP_MOUNT = 1 << 5,   /* of new file systems, in containers */
};

/* Calls that the supervisor answers in order to show a smaller machine. */
enum view_trap {
	VIEW_TRAP_SYSINFO = 1 << 0, /* the cap is shown; by this call only if it cannot fail */
	VIEW_TRAP_GETAFFINITY = 1 << 1,
	VIEW_TRAP_OPEN = 1 << 2,
	VIEW_TRAP_TERMINALS = 1 << 3,
	VIEW_TRAP_READING = 1 << 4, /* these two are for the streams of `run --user` */
	VIEW_TRAP_WRITING = 1 << 5,
};

/* Under max_terminals. No terminal of the host's has so high a number. */
#define OWN_TERMINALS_FIRST (1 << 20)
#define OWN_TERMINALS_PTMX "/dev/pts/own/ptmx"

/* Only a plain read can be meant for a virtual file. */
#define VIEW_UNTRAPPED_FLAGS (O_ACCMODE | O_CREAT | O_DIRECTORY | O_PATH)

/* A standard stream of `run --user` that the account could not open again by itself. */
struct given_stream {
	/* With the time of its making, since an inode's number is used again. */
	struct stream_file {
		uint64_t major, minor, inode, seconds, nanoseconds;
	} file;
	uint64_t access; /* R_OK and W_OK; 0 if there is no such stream */
};

static inline struct stream_file stream_file(const struct statx *file)
{
	return (struct stream_file){ file->stx_dev_major, file->stx_dev_minor, file->stx_ino,
				     (uint64_t)file->stx_btime.tv_sec, file->stx_btime.tv_nsec };
}

static inline bool stream_same_file(struct stream_file one, struct stream_file other)
{
	return memcmp(&one, &other, sizeof(one)) == 0;
}

/* What the flags of open() ask for. */
static inline int stream_access(int flags)
{
	return (flags & O_ACCMODE) == O_RDONLY	 ? R_OK
	       : (flags & O_ACCMODE) == O_WRONLY ? W_OK
						 : R_OK | W_OK;
}

/* What the supervisor must know of one login's walls. Plain data. */
struct view_plan {
	uint32_t traps;	   /* enum view_trap */
	uint32_t num_cpus; /* 0: the real count */
	struct given_stream streams[3];
};

/* The 32-bit architecture whose programs this kernel may run, or 0. */
static inline uint32_t traps_compat_arch(void)
{
#if defined(__x86_64__)
	return SCMP_ARCH_X86;
#elif defined(__aarch64__)
	return SCMP_ARCH_ARM;
#else
	return 0;
#endif
}
