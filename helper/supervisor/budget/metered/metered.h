/* The back end for a sandbox without a cgroup. backend.h describes the operations of its table. */
#pragma once

#include "supervisor/budget/backend.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/oom.h"

/* Both clocks, so that the moment can be found again if the date is set. */
struct moment {
	int64_t steady, date;
};

struct metered_forks {
	struct pending_clones clones;
	size_t finished;	   /* forks over, whose children have not been looked for */
	pid_t from, cursor;	   /* the children have pids above `from` */
	struct moment since;	   /* and were started after this */
	int64_t swept, gap;	   /* the last search, and the pause before the next */
	int64_t granted, retraced; /* the last fork; the last search that went back to `from` */
	struct waiter *queue;	   /* forks not yet answered */
	size_t queue_count;
	int64_t rest_until;
	int64_t unseen_until; /* see first_gap() */
};

extern struct metered_state {
	struct metered_forks forks;
	int last_pid_fd;

	int64_t cpu_owed; /* used since the balance was last settled */
	int64_t own_time; /* the supervisor's, at that moment */

	int64_t measured, measured_cpu; /* the last exact figure of memory, and cpu.total then */
	int64_t host_shared;
	int64_t semaphores_and_messages;
	int64_t ipc_read_at, ipc_read_cpu, ipc_read_cost; /* of their tables */
	bool ipc_stale;					  /* the sandbox has run since */

	int64_t host_kills, host_kills_seen;
	struct rise slice_shortages;
} metered;

/* Finding members. */

struct moment search_now(void);

/* The pid that the kernel gave out last, or -1 if it will not say. */
pid_t search_last_pid(void);

/*
 * Looks for new members with pids in (from, to]; everywhere, if from is negative or above to. None
 * is older than `since`, if that is given. Returns how many processes could not be read just now.
 */
size_t search_pids(struct sandbox *sandbox, pid_t from, pid_t to, const struct moment *since);

/* max_processes. */

void metered_forks_request(struct sandbox *sandbox, struct login *login, const struct call *call);
void metered_forks_forget(int listener);
bool metered_forks_have_room(struct sandbox *sandbox, const struct login *login, bool forked);

/* Looks for the children of the forks allowed so far. */
void metered_forks_sweep(struct sandbox *sandbox);

/* Sweeps, and answers the forks that were kept waiting. */
void metered_forks_settle(struct sandbox *sandbox);

/* max_memory. */

/* No less than the sandbox used when its members were last sampled. */
int64_t memory_at_most(const struct sandbox *sandbox);

void metered_memory_measure(struct sandbox *sandbox);
bool metered_memory_fits(struct sandbox *sandbox, int64_t bytes);

/* After a poll: ends the largest processes while the sandbox is over its cap. */
void metered_memory_enforce(struct sandbox *sandbox);

/* The sandbox has fallen asleep: leaves good figures behind. False if that needs another poll. */
bool metered_memory_rest(struct sandbox *sandbox);

void metered_oom_watch(struct sandbox *sandbox);
void metered_oom_departed(struct sandbox *sandbox, const struct member *member);

/* max_cpu and pause. */

/* Holds or releases the members, as the balance demands. */
void metered_cpu_enforce(struct sandbox *sandbox);
void metered_cpu_pause(struct sandbox *sandbox, bool paused);
