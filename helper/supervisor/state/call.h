/* One trapped system call, and the ways to answer it. Each call is answered exactly once. */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

enum call_kind {
	CALL_HELLO,
	CALL_BROKER,
	CALL_NESTED,
	CALL_FORK, /* or, in a cgroup, a new thread */
	CALL_SIGACTION,
	CALL_MMAP,
	CALL_MREMAP,
	CALL_SHMGET,
	CALL_SEMGET,
	CALL_MSGGET,
	CALL_MQ_OPEN,
	CALL_FALLOCATE,
	CALL_MUNMAP,
	CALL_MADVISE,
	CALL_WRITE,
	CALL_PTRACE,
	CALL_EXEC,
	CALL_EXECAT,
	CALL_SETAFFINITY,
	CALL_GETAFFINITY,
	CALL_SYSINFO,
	CALL_OPEN,
	CALL_OPENAT,
	CALL_OPENAT2,
	CALL_CREAT,
	CALL_ACCESS,
	CALL_ACCESSAT,
	CALL_TERMINAL_NUMBER,
	CALL_MOUNT,
	CALL_KIND_COUNT
};

struct call {
	int listener;
	uint64_t id;
	pid_t tid;
	enum call_kind kind;
	bool compat; /* from a 32-bit program on a 64-bit kernel */
	uint64_t args[6];
};

bool call_is_waiting(const struct call *call);

void call_continue(const struct call *call);
void call_fail(const struct call *call, int errnum);
void call_return(const struct call *call, int64_t value);

/* Makes the call return a copy of fd. */
void call_return_fd(const struct call *call, int fd, bool close_on_exec);

/*
 * The caller's memory, which it can change at any moment: never base a denial on it. Both return
 * the bytes copied, which may be fewer at the end of a mapping, or -1.
 */
ssize_t call_read(const struct call *call, uint64_t address, void *out, size_t size);
ssize_t call_write(const struct call *call, uint64_t address, const void *data, size_t size);

/* From now on that memory may be a file whose server is a member, which we may be holding. */
void call_expect_fuse(void);

/*
 * For work that may wait for a file server, so that a child waits in our place. The first is as
 * child_fork(). The second is false if that failed, or if the child does not write in time.
 */
pid_t call_fork(const struct call *call, int *socket);
bool call_await(pid_t child, int *socket, int64_t patience);
