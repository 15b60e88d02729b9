/* SELinux, as far as the programs have to know of it. The policy module is in packaging/selinux. */
#pragma once

#include "lib/base/util.h"

#define SELINUX_DIR "/sys/fs/selinux"
#define SELINUX_EXEC_CONTEXT "/proc/thread-self/attr/exec"
#define SELINUX_LACKS_MODULE                                                                       \
	"SELinux is enforcing, and sandlock's policy module is missing or does not cover this "    \
	"login; the administrator should run `sandlock check`"
#define SELINUX_NEEDS_BASE "under SELinux no login can start with fs_base = false"

/* The last pair of MOUNT_OPTIONS(). With rootcontext, new files take the top folder's type. */
#define SELINUX_LABEL(when, key, type) (when) ? (key) : NULL, ("system_u:object_r:" type ":s0")
#define SELINUX_TOP(type) SELINUX_LABEL(selinux_is_on(), "rootcontext", type)

bool selinux_is_on(void);
bool selinux_is_enforcing(void);
/* Whether this process runs in the helper's domain, which also shows that the module is loaded. */
bool selinux_is_helper(void);

/* For a process in that domain: its next program runs in this one. Returns -1 with errno set. */
MUST_CHECK int selinux_set_next_domain(const char *domain);
