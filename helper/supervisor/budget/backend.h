/*
 * The budget has two back ends. In a cgroup the kernel counts and refuses (cgroup/); without one
 * the supervisor does (metered/). This table is all that the rest knows of either.
 */
#pragma once

#include "lib/wire/cgroup_files.h"
#include "supervisor/state/sandbox.h"

/* The files in /proc that can make their reader wait for the process. */
enum member_files {
	FILES_STAT,    /* stat and io */
	FILES_MAPPINGS /* maps, smaps and smaps_rollup */
};

/* What may keep a new login from working, though the count of members leaves it room. */
struct load {
	bool overloaded; /* far more threads want to run than there are cores for */
	int64_t tasks;	 /* that hold room, zombies included; 0 if only members do */
};

/* Operations that return int give -1 with errno set on failure. */
struct backend {
	/* The work leaves its host's cgroup, and TRAP_FORK traps only new threads. */
	bool own_cgroup;

	/* The limits. */

	/* Puts the budget and the terms in force. */
	int (*apply)(struct sandbox *sandbox);
	/* After each poll of the members: acts on the limits. */
	void (*enforce)(struct sandbox *sandbox);
	/* How long that many threads can be left alone, before they could get past a limit. */
	int64_t (*gap)(const struct sandbox *sandbox, int threads);
	/* Nothing runs. Returns how long until the next poll, if no doorbell rings; or NEVER. */
	int64_t (*rest)(struct sandbox *sandbox);
	struct load (*load)(struct sandbox *sandbox);

	/* The members. */

	/* Brings the list of members up to date. */
	void (*sweep)(struct sandbox *sandbox);
	/* The same, looking everywhere, even if nothing suggests that there is a new one. */
	void (*search)(struct sandbox *sandbox);
	/* A sample shows that a member of the login has used so much more CPU time and memory. */
	void (*charge)(struct sandbox *sandbox, struct login *login, int64_t time, int64_t bytes);
	void (*departed)(struct sandbox *sandbox, const struct member *member);
	/* True if the member's files must not be read now, as that could take seconds. */
	bool (*would_block)(struct sandbox *sandbox, const struct member *member,
			    enum member_files files);

	/* New processes. */

	/* Whether a host may bring one more in. `forked`: a carrier's child, counted already. */
	bool (*has_room)(struct sandbox *sandbox, const struct login *login, bool forked);
	/* Puts a member under the limits, or under the reserve's if its login may use that. */
	int (*place)(struct sandbox *sandbox, pid_t pid);
	/* Answers a trapped clone(), now or in a later settle(). */
	void (*request_clone)(struct sandbox *sandbox, struct login *login,
			      const struct call *call);
	/* This listener is closing, so its calls can no longer be answered. */
	void (*forget_calls)(int listener);
	/* When forks.due comes: sweeps, and sets right whatever depends on the count. */
	void (*settle)(struct sandbox *sandbox);

	/* Memory. */

	/* Makes memory.used, and each member's part of it, exact. */
	void (*measure)(struct sandbox *sandbox);
	/* Whether so many more bytes fit beside what is used and claimed. */
	bool (*fits)(struct sandbox *sandbox, int64_t bytes);
	/* The thread's mmap() is being refused: makes the brk() that malloc() tries next fail. */
	void (*refuse_brk)(struct sandbox *sandbox, pid_t tid);
	/* When memory.brk_due comes: ends those refusals that have lasted long enough. */
	void (*expire_brk)(struct sandbox *sandbox);

	/* Runs inside the sandbox. */

	/* Its command is about to start. */
	void (*enclose_run)(struct sandbox *sandbox, struct nested_run *run,
			    const struct member *command);
	void (*release_run)(struct nested_run *run);

	/* The sandbox as a whole. */

	/* Holds it to these cores, beyond each member's own affinity; with NULL, to none. */
	int (*pin)(const cpu_set_t *cores);
	void (*pause)(struct sandbox *sandbox, bool paused);
	/* Kills what it can in one stroke. The caller signals the members as well. */
	void (*kill)(void);
	/* The back end is no longer needed. */
	void (*close)(void);
};

/* Each sets sandbox->backend. A sandbox is metered until its first login brings a cgroup. */
void metered_begin(struct sandbox *sandbox);
MUST_CHECK int cgroup_begin(struct sandbox *sandbox, const struct cgroup_files *files);

static inline void members_sweep(struct sandbox *sandbox)
{
	sandbox->backend->sweep(sandbox);
}
