/* The back end for a sandbox in a cgroup. backend.h describes the operations of its table. */
#pragma once

#include "supervisor/budget/backend.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/oom.h"

/* pids.max refuses numbers above the kernel's largest pid. */
#define MOST_TASKS (4 * MIB)

extern struct cgroup_state {
	struct cgroup_files files;
	struct source bells[5];
	int64_t written[CGROUP_FILE_COUNT]; /* by cgroup_put_limit() */
	int64_t cpu_percent;		    /* what cpu.max holds; 0 until it is written */

	/* The kernel's counts, as last seen. */
	int64_t throttled, refusals, kills, peak, slice_refusals;
	int64_t refusals_in_runs; /* counted in a run's cgroup, and not made by its limit */
	struct rise own_shortages, pool_shortages, slice_shortages;
	bool slice_tasks_seen;
	struct departure departed; /* the largest that ended of late, and not at our hands */

	struct pending_clones clones; /* for new threads */
	int64_t allowed, ceiling;     /* processes: see decide_ceiling() */
	bool had_threads;

	int64_t in_buffers, in_tmp, in_cache; /* as last counted */
	int64_t unexplained_since, shrinking_since;
	int64_t walk_began; /* 0 unless memory_weigh() is at work */
	int64_t crowd_counted;
	int64_t reserve_waited; /* when a rescue was last seen waiting for cpu.max */

	/* Processes whose brk() fails for the moment. */
	struct brk_limits {
		struct brk_limit *all;
		size_t count;
	} brk_limits;
} cgroup;

/* The cgroup's files. Functions that return int give -1 with errno set on failure. */

/* A file that this kernel lacks is passed over. */
MUST_CHECK int cgroup_put(enum cgroup_file file, const char *format, ...) PRINTF_LIKE(2, 3);

/* Writes a limit, or "max" for SETTING_OFF, unless the file holds it already. */
MUST_CHECK int cgroup_put_limit(enum cgroup_file file, int64_t limit);

/* True if cgroup_put_limit() last wrote a higher one there. */
bool cgroup_would_lower(enum cgroup_file file, int64_t limit);

/* `folder` is CGROUP_WORK or CGROUP_POOL. The key is as for cgroup_figure(). */
void cgroup_read(enum cgroup_file folder, const char *file, struct cgroup_text *out);
int64_t cgroup_number(enum cgroup_file folder, const char *file, const char *key);

MUST_CHECK int cgroup_admit(struct sandbox *sandbox, pid_t pid);
MUST_CHECK int cgroup_pin(const cpu_set_t *cores);
void cgroup_kill(void);
void cgroup_remove(void);

/* max_processes and max_tasks. */

MUST_CHECK int cgroup_tasks_apply(struct sandbox *sandbox);
void cgroup_tasks_search(struct sandbox *sandbox);
void cgroup_tasks_sweep(struct sandbox *sandbox);
bool cgroup_tasks_have_room(struct sandbox *sandbox, const struct login *login, bool forked);

/* Makes room for a new thread, and lets the call go on. */
void cgroup_tasks_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* After a sweep: takes back the room of threads that have ended, and tells of refusals. */
void cgroup_tasks_enforce(struct sandbox *sandbox);

/* Runs inside the sandbox. */

void cgroup_run_enclose(struct sandbox *sandbox, struct nested_run *run,
			const struct member *command);
void cgroup_run_release(struct nested_run *run);

/* Sets each one's pids.max. */
void cgroup_runs_apply(struct sandbox *sandbox);

/* Reads each one's peak, and tells it of refusals. `refused_above`: the sandbox has made one. */
void cgroup_runs_follow(struct sandbox *sandbox, bool refused_above);

/* How many forks were refused in that child of the folder, or in "." itself. */
int64_t cgroup_refusals(int folder, const char *child);

/* max_memory. */

MUST_CHECK int cgroup_memory_apply(struct sandbox *sandbox);
void cgroup_memory_measure(struct sandbox *sandbox);
bool cgroup_memory_fits(struct sandbox *sandbox, int64_t bytes);

/* After a poll: ends the culprit, if the sandbox is over its cap. */
void cgroup_memory_enforce(struct sandbox *sandbox);

void brk_limit_refuse(struct sandbox *sandbox, pid_t tid);
void brk_limit_expire(struct sandbox *sandbox);

/* What the kernel killed or refused. */

void cgroup_events_begin(void);
void cgroup_events_departed(const struct member *member);
void cgroup_events_of_memory(struct sandbox *sandbox);

/*
 * Returns true, and says so, if the site's limit on tasks has been met. `refused`: the sandbox's
 * cgroup has counted a failed fork. `pid` is the likely caller, or 0.
 */
bool cgroup_events_of_tasks(struct sandbox *sandbox, bool refused, pid_t pid);

/* Overload. */

/* True if far more threads want to run than there are cores for. Also sets each member's `busy`. */
bool contention_is_high(struct sandbox *sandbox);
bool contention_blocks(struct sandbox *sandbox, const struct member *member,
		       enum member_files files);
