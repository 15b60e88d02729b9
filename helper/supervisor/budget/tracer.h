/*
 * Holding threads still. A ptrace stop is invisible to the shell and to su, and SIGCONT does not
 * end it. A thread is traced only for as long as it is held.
 */
#pragma once

#include "supervisor/state/sandbox.h"

/* Holds the member's running threads, or with `sleepers` all of them. */
void tracer_hold(struct sandbox *sandbox, struct member *member, bool sleepers);
void tracer_release(struct sandbox *sandbox);
bool tracer_holds(const struct sandbox *sandbox, pid_t tid);

/* True while a thread of ours has yet to come to the stop at which it can be let go. */
bool tracer_is_stopping(struct sandbox *sandbox, pid_t tid);

/* Lets go of a thread that a debugger is about to attach to. */
void tracer_give_way(struct sandbox *sandbox, pid_t tid);

/*
 * Call it just before refusing a thread's mmap(). malloc() would try brk() next, which cannot be
 * trapped; this makes that one brk() fail as well, so that malloc() returns NULL.
 */
void tracer_refuse_brk(struct sandbox *sandbox, pid_t tid);
void tracer_expire(struct sandbox *sandbox);

/* From waitid(): a traced thread has stopped with this status, or has ended. */
void tracer_stopped(struct sandbox *sandbox, pid_t tid, int status);
void tracer_forget(struct sandbox *sandbox, pid_t tid);
