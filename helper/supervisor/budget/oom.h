/* What the kernel killed or refused for want of memory or tasks, and whose limit that was. */
#pragma once

#include "supervisor/output/notice.h"

/* slices.c: the limits that the site has set on the cgroups above, such as the account's slice. */

struct cgroup_text {
	char text[4096];
};

/* What cannot be read is empty. */
bool cgroup_text_read(int dir, const char *file, struct cgroup_text *out);

/* From "key value" lines, or with no key from a bare number. "max" is INT64_MAX; absent is 0. */
int64_t cgroup_figure(const struct cgroup_text *text, const char *key);

struct slice_limit {
	int64_t cap; /* SETTING_OFF if there is none */
	int64_t use;
	int64_t times; /* that the kernel has found such a limit reached */
};

/* From the cgroup at that path upwards: the lowest limit of those that have been reached. */
struct slice_limit slices_memory(int dir, const char *path);

/* The one with the least room. `times` leaves out the limits that other accounts share. */
struct slice_limit slices_tasks(int dir, const char *path);

/* oom.c: matching the kernel's counts of kills with the members that died. */

/* From a shortage, or a death, to the count of the kill that goes with it. */
#define SAME_EVENT (2 * SECOND)

/* One of the kernel's counts, and when it was last seen to rise. */
struct rise {
	int64_t count, at;
};

void rise_follow(struct rise *rise, int64_t count);
bool rise_is_recent(const struct rise *rise);

struct departure {
	pid_t pid;
	char command[16];
	int64_t size, time;
};

struct departure oom_departure(const struct member *member);

/* 1 or 0; -1 if the parent has waited, and this kernel keeps no record. */
int oom_died_of_sigkill(const struct member *member);

/* We are ending it, or have said who did. */
bool oom_is_explained(const struct member *member);

/* Whose memory ran out. */
struct oom_cause {
	enum limit_scope scope;
	int64_t cap;
	int64_t use; /* 0 if the sandbox's last figure is the best there is */
	const char *pool;
};

/* A slice's, if its count has just risen; or else the host's. */
struct oom_cause oom_above(struct slice_limit slices, struct rise *seen);

void oom_report(struct sandbox *sandbox, struct departure victim, struct oom_cause of);
