/* Running a command under ptrace, which needs no privilege and sees what every wall answers. */
#pragma once

#include <limits.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "cli/query/query.h"

struct traced_thread {
	pid_t tid; /* first, for the search */
	pid_t process;
	/* Its latest system call. `call` is NULL if libseccomp has no name for it. */
	const char *call;
	uint64_t args[6];
	int64_t result; /* once it has returned; a failure is a negative errno */
	void *notes;	/* the hooks' own: zeroed at first, and freed with the thread */
};

struct trace_hooks {
	size_t notes_size;
	void (*called)(void *context, struct traced_thread *thread);
	void (*returned)(void *context, struct traced_thread *thread);
	/* A process has begun or ended. It may be NULL. */
	void (*process)(void *context, pid_t pid, bool begun);
	void *context;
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
	char path[PATH_MAX]; /* absolute; links are not followed */
	int protocol;	     /* IPPROTO_TCP or IPPROTO_UDP */
	struct sockaddr_storage address;
};

/* The notes of a traced thread. */
struct accesses {
	struct access of[2]; /* rename() and link() have two */
	/* libc connects UDP sockets only to sort addresses, so that counts once something is sent.
	 */
	int udp_socket;
	struct sockaddr_storage udp_peer;
};

/* As the call begins: fills in the thread's notes, and returns them. */
const struct accesses *access_decode(const struct traced_thread *thread);

/* The Landlock right that an access to a path needs. */
uint64_t access_right(const struct access *access);

uint16_t access_port(const struct access *access);

/* True for what common programs try, and do as well without. */
bool access_is_probe(const struct access *access);

/* blame.c: who refused a call, a wall or a file's mode, and which setting would allow it. */

struct blamer {
	bool confined;
	/* Each is NULL if the policy cannot be read, or does not say what these walls are. */
	const struct spec *spec;
	struct survey *survey;
	struct net_rules *net;
};

struct blame {
	bool ours;
	bool probe; /* as far as the call itself shows */
	bool guess; /* neither a mode nor the policy explains it */
	char what[PATH_MAX + 32];
	char cause[2 * PATH_MAX];
};

/* Both are false if nothing was refused. */
bool blame_access(const struct blamer *blamer, const struct access *access, int errnum,
		  struct blame *blame);
bool blame_call(const struct blamer *blamer, const struct traced_thread *thread,
		struct blame *blame);
