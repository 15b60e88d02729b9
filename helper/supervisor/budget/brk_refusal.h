/* Making a traced thread's brk() fail. This is the only code that knows about registers. */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

bool spoil_is_possible(void);

/* The thread is stopped at a system call. Returns true if malloc() may yet get to brk(). */
bool spoil_step(pid_t tid);
