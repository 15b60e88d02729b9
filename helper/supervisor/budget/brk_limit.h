/* Making brk() fail for a moment, without tracing. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Call it just before refusing the thread's mmap(). False if the supervisor lacks the right. */
bool brk_limit_set(struct sandbox *sandbox, pid_t tid);
void brk_limit_expire(struct sandbox *sandbox);
