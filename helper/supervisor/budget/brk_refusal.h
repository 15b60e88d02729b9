/* Making a traced thread's brk() fail. This is the only code that knows about registers. */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

bool brk_refusal_is_possible(void);

/* The thread is stopped at a system call. Returns true if malloc() may yet get to brk(). */
bool brk_refusal_step(pid_t tid);
