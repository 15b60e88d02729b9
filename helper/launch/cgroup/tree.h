/*
 * Where sandboxes lie in the cgroup v2 tree, and reading and writing its files.
 *
 *   user.slice/user-UID.slice/sandlock-UID-PID.scope/{supervisor,work}   under systemd
 *   sandlock_POOL.slice/sandlock-UID-PID.scope/{supervisor,work}         the same, in a pool
 *   sandlock/UID-NUMBER                                                  without systemd
 *   sandlock/sandlock_POOL.slice/UID-NUMBER                              the same, in a pool
 */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/spec/pool.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_OWN_BRANCH "sandlock"
#define CGROUP_DIR_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* What names a sandbox's cgroup. */
struct cgroup_id {
	uid_t uid;
	uint32_t sandbox;
	pid_t supervisor;
	char pool[POOL_NAME_MAX + 1]; /* empty if it is in none */
};

struct cgroup_name {
	char text[96];
};

/* The folder of a pool or an account, and within it that of a sandbox. Under systemd, units. */
struct cgroup_name cgroup_slice_name(const struct cgroup_id *id);
struct cgroup_name cgroup_sandbox_name(const struct cgroup_id *id);

/* These return a descriptor, or -1 with errno set. */
int cgroup_open_slice(const struct cgroup_id *id);
int cgroup_open_sandbox(const struct cgroup_id *id);
int cgroup_open_work(const struct cgroup_id *id);

/* Fills in the pool of a running sandbox. False if it has no cgroup. */
bool cgroup_find(struct cgroup_id *id);

/* True if cgroup v2 is the host's hierarchy. There is no support for v1. */
bool cgroup_v2_is_mounted(void);
bool cgroup_has_controller(const char *name);

/* The process's path in the tree. False if it has none. */
bool cgroup_of(pid_t pid, char *path, size_t size);

/* The number after `label`, which is "" for the first. SETTING_OFF if it is "max", or not there. */
int64_t cgroup_value(int dir, const char *file, const char *label);
