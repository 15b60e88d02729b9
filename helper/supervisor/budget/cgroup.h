/* The files of the sandbox's cgroup. Without one, each function does nothing. */
#pragma once

#include "supervisor/state/sandbox.h"

static inline bool cgroup_in_force(const struct sandbox *sandbox)
{
	return sandbox->cgroup.files.fds[CGROUP_WORK] >= 0;
}

/* Those that return int give -1 with errno set on failure. */

/* Moves a member that a host has started into the bounds. */
MUST_CHECK int cgroup_admit(struct sandbox *sandbox, pid_t pid);
MUST_CHECK int cgroup_pin(struct sandbox *sandbox, const cpu_set_t *cores);
void cgroup_kill(struct sandbox *sandbox);
void cgroup_remove(struct sandbox *sandbox);

/* A file that this kernel lacks is passed over. */
MUST_CHECK int cgroup_put(const struct sandbox *sandbox, enum cgroup_file file, const char *format,
			  ...) PRINTF_LIKE(3, 4);

/* Writes a limit, or "max" for SETTING_OFF, unless the file holds it already. */
MUST_CHECK int cgroup_put_limit(struct sandbox *sandbox, enum cgroup_file file, int64_t limit);

/* True if cgroup_put_limit() last wrote a higher one there. */
bool cgroup_would_lower(const struct sandbox *sandbox, enum cgroup_file file, int64_t limit);

struct cgroup_text {
	char text[4096];
};

/* `folder` is CGROUP_WORK or CGROUP_POOL. What cannot be read is empty. */
void cgroup_read(const struct sandbox *sandbox, enum cgroup_file folder, const char *file,
		 struct cgroup_text *out);

/* From "key value" lines, or with no key from a bare number. "max" is INT64_MAX; absent is 0. */
int64_t cgroup_figure(const struct cgroup_text *text, const char *key);
int64_t cgroup_number(const struct sandbox *sandbox, enum cgroup_file folder, const char *file,
		      const char *key);
