/* The system call of a stopped, traced thread, in each architecture's registers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel's errors for a call that starts again after a signal: with SA_RESTART, and always. */
#define ERESTARTSYS 512
#define ERESTARTNOINTR 513

#define CALL_ARGUMENTS 6

/* Picks for the 32-bit programs that this machine runs. */
#ifdef __x86_64__
#define I386_OR_ARM(on_i386, on_arm) (on_i386)
#else
#define I386_OR_ARM(on_i386, on_arm) (on_arm)
#endif

/* As a call left them. Setting them cannot fail, unless the thread has gone. */
struct registers {
	pid_t tid;
	bool compat;
	/* The thread may instead be returning from a signal handler. See registers_confirm(). */
	bool unsure;
	int number;
	int64_t result;
	uint64_t args[CALL_ARGUMENTS], stack;
	union {
		uint64_t all[34];
		uint32_t arm[18]; /* what arm64 gives for a 32-bit program */
	};
};

/* At a stop for a signal or an interrupt. False if it did not come at the end of a call. */
bool registers_read(pid_t tid, struct registers *out);
/* Reads or writes the thread's memory. False unless all of it is copied. */
bool registers_copy(const struct registers *registers, uint64_t address, void *data, size_t size,
		    bool writes);

/* The call gave ERESTARTSYS. It starts again after the handler, even without SA_RESTART. */
void registers_restart(struct registers registers);
/* The call starts again, unless a handler runs first. */
void registers_resume(struct registers registers);
/* The thread enters its call once more. */
void registers_rewind(struct registers registers);
void registers_return(struct registers registers, uint64_t result);

/* At the entry of a call, these make it another. */
void registers_set_number(pid_t tid, int number);
void registers_set_call(struct registers registers, int number, const uint64_t *args);

/* For unsure registers: ask at the entry of the rewound call, and confirm at its return. */
void registers_ask(const struct registers *registers);
bool registers_confirm(const struct registers *registers);
