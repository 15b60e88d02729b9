/* Large requests for memory: ENOMEM for those that cannot fit, and a claim for those that can. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Answers CALL_MMAP, CALL_MREMAP and CALL_SHMGET. */
void memory_request(struct sandbox *sandbox, struct login *login, const struct call *call);
