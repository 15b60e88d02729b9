/*
 * A hold interrupts a system call as a signal would: a long write returns short, and a wait fails
 * with EINTR. The program had no signal and need not expect that, so the call is completed.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

struct transfer;

/*
 * Call it at each stop of a traced thread, with the status from waitid() and the last result, or
 * NULL. While it returns a transfer, the thread must go on under PTRACE_SYSCALL.
 */
struct transfer *transfer_follow(pid_t tid, int status, struct transfer *transfer);

/* The thread is stopped, and has to be let go: its call returns what it has done so far. */
void transfer_end(pid_t tid, struct transfer *transfer);

/* Another hold would undo the call's work, so that it might never end. NULL is allowed. */
bool transfer_needs_quiet(const struct transfer *transfer);
