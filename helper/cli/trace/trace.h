/* Running a command under ptrace, which needs no privilege and sees what every wall answers. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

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
