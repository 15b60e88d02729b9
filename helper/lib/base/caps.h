/* The calling thread's capabilities as bit masks. Safe between fork() and exec(). */
#pragma once

#include <linux/capability.h>

#include "lib/base/util.h"

#define CAP_BIT(cap) ((uint64_t)1 << (cap))

struct caps {
	uint64_t effective, permitted, inheritable;
};

MUST_CHECK int caps_get(struct caps *caps);
MUST_CHECK int caps_set(const struct caps *caps);

/* Makes a capability effective if it is permitted, or ineffective again. */
MUST_CHECK int caps_switch(int cap, bool on);

/* True if the capability is effective. */
bool caps_have(int cap);
