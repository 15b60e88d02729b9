/* What the supervisor does with ptrace(). */
#pragma once

#include "supervisor/budget/registers.h"
#include "supervisor/state/sandbox.h"

/* The status of a stop at a system call. */
#define SYSCALL_STOP (SIGTRAP | 0x80)

/*
 * Holding threads still. A ptrace stop is invisible to the shell and to su, and SIGCONT does not
 * end it. A thread is traced only for as long as it is held, unless follow.c follows it.
 */

/* Holds the member's running threads, or with `sleepers` all of them. */
void tracer_hold(struct sandbox *sandbox, struct member *member, bool sleepers);
void tracer_release(struct sandbox *sandbox);
bool tracer_holds(const struct sandbox *sandbox, pid_t tid);

/* A debugger's call is about to attach to the thread. Lets go of that, and answers the call. */
void tracer_give_way(struct sandbox *sandbox, pid_t tid, const struct call *call);

/*
 * Call it just before refusing a thread's mmap(). malloc() would try brk() next, which cannot be
 * trapped; this makes that one brk() fail as well, so that malloc() returns NULL.
 */
void tracer_refuse_brk(struct sandbox *sandbox, pid_t tid);
void tracer_expire(struct sandbox *sandbox);

/* Traces the thread, and all that it starts, until they exit. False if it cannot be traced. */
bool tracer_follow(pid_t tid);

enum following {
	NOT_FOLLOWED,
	FOLLOWED,
	FOLLOWED_AND_HELD, /* a pause or a throttle is in force over it */
};

/* From waitid(): a traced thread has stopped with this status, or has ended. */
void tracer_stopped(struct sandbox *sandbox, pid_t tid, int status, enum following following);
void tracer_forget(struct sandbox *sandbox, pid_t tid);

/* Whether that status is of a stop by SIGSTOP, SIGTSTP or their like. */
bool tracer_is_job_stop(int status);

/*
 * A hold interrupts a system call as a signal would: a long write returns short, and a wait fails
 * with EINTR. The program had no signal and need not expect that, so the call is completed.
 */

struct transfer;

/*
 * Call it at each stop of a traced thread, with the status from waitid() and the last result, or
 * NULL. While it returns a transfer, the thread must go on under PTRACE_SYSCALL.
 */
struct transfer *transfer_follow(pid_t tid, int status, struct transfer *transfer);

/* The thread is stopped, and has to be let go: its call returns what it has done so far. */
void transfer_end(struct transfer *transfer);

/* Another hold would undo the call's work, so that it might never end. NULL is allowed. */
bool transfer_needs_quiet(const struct transfer *transfer);

/* brk_refusal.c: making a traced thread's brk() fail. */

/* The thread is stopped at a system call. Returns true if malloc() may yet get to brk(). */
bool brk_refusal_step(pid_t tid);
