/* Running a command under ptrace, which needs no privilege and sees what every wall answers. */
#pragma once

#include <fnmatch.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "cli/query/query.h"
#include "lib/spec/allow.h"

enum access_kind {
	ACCESS_NONE,
	ACCESS_LOOK, /* stat(), chdir(): only a mode, or a cover, can refuse it */
	ACCESS_READ,
	ACCESS_LIST,  /* a folder that is opened may never be listed */
	ACCESS_WRITE, /* to what is there: its contents, mode or times */
	ACCESS_MAKE,
	ACCESS_REMOVE,
	ACCESS_RUN,
	ACCESS_SOCKET, /* connecting to one that has a path */
	ACCESS_CONNECT,
	ACCESS_BIND,
};

struct access {
	enum access_kind kind;
	/* Absolute; links are not followed. For a question to a DNS server, the name in it. */
	char path[PATH_MAX];
	int protocol; /* IPPROTO_TCP or IPPROTO_UDP */
	struct sockaddr_storage address;
};

/* What a thread's latest call asks of the files or the network. */
struct accesses {
	struct access of[2]; /* rename() and link() have two */
	/* libc connects UDP sockets only to sort addresses, so that counts once something is sent.
	 */
	int udp_socket;
	struct sockaddr_storage udp_peer;
};

struct traced_thread {
	pid_t tid; /* first, for the search */
	pid_t process;
	/* As they were when it began: some programs cut their arguments up. */
	char command[16], arguments[4 * KIB];
	size_t arguments_length;
	/* Its latest system call. `call` is NULL if libseccomp has no name for it. */
	const char *call, *previous_call;
	uint64_t args[6];
	int64_t result; /* once it has returned; a failure is a negative errno */
	struct accesses notes;
};

struct trace_hooks {
	void (*called)(void *context, struct traced_thread *thread);
	void (*returned)(void *context, struct traced_thread *thread);
	/* A process has begun or ended. It may be NULL. */
	void (*process)(void *context, pid_t pid, bool begun);
	void *context;
	/* A signal has killed a process. It may be NULL. */
	void (*killed)(void *context, const struct traced_thread *thread, int signal);
};

/*
 * Returns the command's status, as a shell would give it, or -1.
 * What the command leaves running is let go when the caller exits.
 */
MUST_CHECK int trace_command(char **argv, const struct trace_hooks *hooks, struct error *err);

/* The exit status for that error, as `run` has them. */
int trace_failure_status(const struct error *err);

/* The thread's memory. Returns the bytes read, which may be fewer at the end of a mapping. */
size_t trace_read(const struct traced_thread *thread, uint64_t address, void *out, size_t size);

/* True if the latest call is one of the names, which stand between spaces: " read write ". */
bool trace_call_is(const struct traced_thread *thread, const char *names);

/* access.c: from a traced system call to what it asked of the files or the network. */

/* As the call begins: fills in the thread's notes. */
void access_decode(struct traced_thread *thread);

/* Where a name leads from one of the thread's folders. False for a pipe or the like. */
bool access_locate(const struct traced_thread *thread, int folder, const char *name,
		   char out[PATH_MAX]);

/* The Landlock right that an access to a path needs. */
uint64_t access_right(const struct access *access);

/* The name of `allow` that opens a path for this very use, or ALLOW_COUNT. */
enum allow_id access_allowed_by(const struct access *access);

uint16_t access_port(const struct access *access);

static inline bool path_matches(const char *pattern, const char *path)
{
	return fnmatch(pattern, path, 0) == 0;
}

/* True for what common programs try, and do as well without. */
bool access_is_probe(const struct access *access);
