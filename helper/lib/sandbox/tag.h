/*
 * The tag says which sandbox and which login a process belongs to.
 *
 * It is the value of RLIMIT_LOCKS, which Linux has not enforced since 2.4.25. Every descendant
 * inherits it through setsid(), double forks and exec; anyone can read it from /proc; and the
 * seccomp filter stops the sandbox from changing it. That gives membership without cgroups.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

struct tag {
	uint32_t sandbox;
	uint32_t login; /* 1 to TAG_MAX_LOGIN */
};

#define TAG_MAX_LOGIN 0x7fffffU
/* Added to `login` for tag_set() if the login begins under an exam's rule. Reading leaves it out.
 */
#define TAG_SEALED 0x800000U

/* Tags the calling process. -1 with errno set on failure. */
MUST_CHECK int tag_set(struct tag tag);

/* False if the process is gone or has no tag. Pid 0 is the caller. */
bool tag_get(pid_t pid, struct tag *tag);

/* For decisions that must not take a vanished process for an outsider. */
enum tag_reading {
	TAG_UNREADABLE,
	TAG_ABSENT,
	TAG_PRESENT
};
enum tag_reading tag_read(pid_t pid, struct tag *tag);

/*
 * A run inside a sandbox keeps that sandbox's tag, and is told from the rest of it by a hard
 * RLIMIT_RTTIME of at most 1, which it cannot raise. In doubt, a process is in such a run.
 */
MUST_CHECK int tag_set_nested(void);
bool tag_is_nested(pid_t pid);

/* True in an exam, where an account has no rights as a manager, and in doubt. */
bool tag_is_sealed(pid_t pid);
