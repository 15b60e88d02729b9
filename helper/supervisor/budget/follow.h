/* Tracing a reported run, so that its verdict does not depend on when the meter looks. */
#pragma once

#include "supervisor/state/sandbox.h"

/* The process has one thread and no child yet. If it cannot be traced, only the meter is left. */
void follow_begin(struct watch *watch, pid_t pid);

/* From waitid(): any traced thread has stopped with this status. */
void follow_stopped(struct sandbox *sandbox, pid_t tid, int status);

/* Judges the thread's process now, as it is about to free memory or to be traced no longer. */
void follow_look(struct sandbox *sandbox, pid_t tid);

/* Kills the member if its high-water mark shows that it passed max_memory between two samples. */
void follow_judge_mark(struct sandbox *sandbox, struct member *member);

/* A traced thread dies of a signal only once its call is answered, which a callback may delay. */
void follow_free_doomed(const struct call *call);

/* The trapped calls of a reported run. */
void follow_release(struct sandbox *sandbox, struct login *login, const struct call *call);
void follow_write(struct sandbox *sandbox, struct login *login, const struct call *call);
