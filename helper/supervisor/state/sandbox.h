/*
 * The state of one supervisor. It has one thread and one event loop, and waits nowhere else.
 *
 * Each part below belongs to the file of that name. A part with work to do later sets its `due`
 * to a monotonic time; with every `due` at NEVER the supervisor sleeps until an event comes.
 */
#pragma once

#include <signal.h>
#include <sys/queue.h>

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/proc.h"
#include "lib/base/rate.h"
#include "lib/sandbox/purge.h"
#include "lib/state/overrides.h"
#include "lib/wire/address.h"
#include "lib/wire/protocol.h"
#include "supervisor/state/call.h"

#define LIST_FOREACH_SAFE(item, head, field)                                                       \
	for (__typeof__(item) next_ = LIST_FIRST(head);                                            \
	     ((item) = next_) && (next_ = LIST_NEXT(item, field), true);)

#define MEMBER_BUCKETS 256
#define DOORBELL_SIGNAL SIGRTMIN
#define CPU_TIME_SIGNAL (SIGRTMIN + 1)

struct sandbox;

/* A descriptor in the event loop. It comes first in the structure that owns it. */
struct source {
	int fd;
	void (*ready)(struct sandbox *sandbox, struct source *source, uint32_t events);
};

/* An event that the callback has yet to answer. */
struct pending_event {
	pid_t pid;
	enum setting_id limit; /* SET_COUNT for an exec */
	const char *action;
	struct call call; /* of an exec */
};

/* What is kept for one login by itself, beside the budget that all of them share. */
struct watch {
	/* Nanoseconds, or 0. The second is only for a report or a fraction: RLIMIT_CPU is coarse.
	 */
	int64_t total_cpu_limit, process_cpu_limit;
	int64_t cpu;	/* as the meter has charged it */
	int64_t looked; /* at the meter's poll of this time */
	int64_t next_look;
	int64_t max_file_size, max_stack; /* not above 0 if they are off */

	bool tallied;  /* a run with --report or --callback */
	bool finished; /* its command has ended */
	bool followed; /* its threads are traced: see follow.c */
	bool lazy;     /* it has given up pages with MADV_FREE */
	pid_t command;
	struct run_totals totals;

	struct pending_event *events; /* the first has been sent */
	size_t event_count;
};

/* True if the meter has to tell this login's processes from the others. */
static inline bool watch_is_on(const struct watch *watch)
{
	return watch->tallied || watch->total_cpu_limit || watch->process_cpu_limit;
}

struct disk_io {
	int64_t read, written;
};

/* A PAM session or a `sandlock run`. It lasts as long as any process that it started. */
struct login {
	struct source session; /* fd is -1 after logout */
	struct source anchor;  /* see attach.c; fd is -1 if there is none */
	LIST_ENTRY(login) link;
	int broker; /* the socket for account_tools, or -1 */
	int shares; /* it keeps automounted shares in use, and is never read; or -1 */
	uint32_t id;
	struct wire_session about;
	struct wall_digests digests;
	uint64_t walls;
	uint32_t traps;
	struct view_plan view;
	cpu_set_t cores;
	struct lacks lacks;

	struct watch watch;
	int64_t began, timeout, warned_of;
	bool entered;			 /* a process has come in */
	int64_t max_cpu_time;		 /* as RLIMIT_CPU has it, in seconds */
	int64_t spare_until;		 /* it came in past max_logins, and ends then; or 0 */
	bool rescue;			 /* may use the reserve */
	int greet_tries;		 /* calls left in which to recognise an interactive shell */
	int64_t greet_from;		 /* since when one is watched for; or 0 */
	LIST_HEAD(, listener) listeners; /* one for each child of the host */
	size_t members;
	pid_t carrier;
	int carrier_fd;
	int64_t carrier_io;
	pid_t reaper;	       /* the parent of its first process, or 0 */
	struct disk_io reaped; /* what of the reaper's figures is accounted for */
	uint64_t sessions;     /* how many children the carrier has started */
	int64_t busy_until;    /* the pace of its requests: see control.c */

	bool ending;
	int64_t kill_at, emptied_at;
	int64_t orphans, refusals; /* since it was asked to end */
};

/* The seccomp listener of a process that has entered a login. */
struct listener {
	struct source source;
	LIST_ENTRY(listener) link;
	struct login *login;
};

/* Memory that was granted and has not been touched yet. */
struct claim {
	int64_t bytes;
	int64_t reserved;      /* the address space that lay untouched before, and is not claimed */
	int64_t address_space; /* what the process should have once the call has run */
	int64_t cpu;	       /* the process's, when the call was granted */
	int64_t expires;
	pid_t tid; /* 0 once the call is known to have run */
};

/* What a process has been sent because its login is ending. */
enum ending_stage {
	ENDING_UNSIGNALLED,
	ENDING_ASKED,
	ENDING_KILLED
};

struct pace {
	int64_t quiet_until, said;
	pid_t pid;
	uint32_t suppressed;
};

/* A `sandlock run` inside the sandbox, with limits or a report of its own. */
struct nested_run {
	LIST_ENTRY(nested_run) link;
	struct nested_run *outer; /* the one that its front belongs to, or NULL */
	struct member *front;	  /* NULL once it has gone */
	uint32_t id, login;
	int socket; /* to the front; -1 once it has gone, or has had the totals */
	int64_t limits[SET_COUNT];
	struct watch watch;
	struct pace paces[2];	    /* of refusals and of kills */
	size_t members, inner_runs; /* the first includes those of the inner runs */
	bool ending;
	int64_t awaits_orphans; /* until then; 0 unless its front has died and may have left some */

	int64_t prepaid, balance, settled, settled_cpu; /* as in struct cpu */
	bool in_debt;

	int cgroup; /* its folder, or -1 */
	int64_t pids_max, pids_peak, refusals;
	bool had_threads;
	bool grew; /* pids.peak, at the last poll */
};

struct nested {
	LIST_HEAD(, nested_run) runs; /* the newest first */
	size_t count;
	uint32_t last_id;
	int64_t gap;		 /* how long they can be left alone while they are busy */
	struct rate openings[2]; /* of runs in a login, and of runs in those */
};

/* A living process of the sandbox. */
struct member {
	LIST_ENTRY(member) link, bucket;
	struct login *login;
	struct nested_run *run;	   /* the innermost that it belongs to, or NULL */
	struct nested_run *opened; /* the one whose front it is, or NULL */
	pid_t pid, living_tid;
	int pidfd;
	bool leader;		 /* started by the host */
	bool taken_in;		 /* a leader that has been put into the cgroup */
	bool dying;		 /* sent SIGKILL for a limit */
	bool knows_of_old_walls; /* it has been told of them, or is no shell */
	enum ending_stage signalled;

	/* As of the last sample. */
	struct proc_stat stat;
	struct proc_status status;
	int64_t arrived, sampled;
	bool in_poll;	 /* the latest poll had reason to sample it */
	bool has_parent; /* among the members */
	bool busy; /* a thread was running, or waiting to, at the last count of busy threads */

	clockid_t clock;
	timer_t doorbell;
	timer_t last_call; /* rings as max_cpu_time ends it */
	bool has_doorbell, doorbell_armed, has_last_call;
	int64_t cpu, children_cpu;
	int64_t ran;	     /* CPU time between the last two polls */
	int64_t ran_in_debt; /* since the throttle last tried to hold it */

	int64_t memory;			  /* its part of the sandbox's use */
	int64_t shared_memory;		  /* its part of what no page table shows */
	int64_t files_held, files_mapped; /* in memory: the whole of each, and its share of each */
	int64_t buffers;		  /* the weight of its sockets and pipes */
	int64_t in_mounts;     /* the part of shared_memory that is in a container's tmpfs */
	int64_t container_ipc; /* see containers_refuse_ipc() */
	ino_t mounts;	       /* its mount namespace, at the last search for containers' mounts */
	int64_t last_size;     /* as last seen alive */
	bool lazy;	       /* a walk has found pages that it gave up with MADV_FREE */
	bool writes_files;     /* it can write to a file in memory */
	/* Of files and shared memory, the most that it had mapped at a sample since its exec(). */
	int64_t most_mapped;
	int64_t mark; /* its high-water mark less that, if it has risen since it was judged */
	struct claim claim;
	int threads; /* beyond its first, those that it has or is about to have */
	int64_t io, bytes_read, bytes_written;
	struct disk_io disk;
	int64_t recorded_cpu; /* as far as it is in the history's samples */
};

#define FOREACH_RUN_OF(each, member) for ((each) = (member)->run; (each); (each) = (each)->outer)

static inline bool member_is_in(const struct member *member, const struct nested_run *run)
{
	const struct nested_run *each;

	FOREACH_RUN_OF(each, member)
		if (each == run)
			return true;
	return false;
}

/* The innermost report, of a nested run or of its login, that is being kept on it; or NULL. */
static inline struct watch *member_report(const struct member *member)
{
	struct nested_run *run;

	FOREACH_RUN_OF(run, member)
		if (run->watch.tallied && run->watch.command && !run->watch.finished)
			return &run->watch;
	return member->login->watch.tallied ? &member->login->watch : NULL;
}

/* Those that are not dying, the newest first. */
#define FOREACH_MEMBER_OF(each, sandbox, run)                                                      \
	LIST_FOREACH(each, &(sandbox)->members.all, link)                                          \
		if (!(each)->dying && member_is_in(each, run))

struct members {
	struct source deaths; /* an epoll of the pidfds */
	LIST_HEAD(, member) all, buckets[MEMBER_BUCKETS];
	size_t count, peak;
	bool warned_of_unwatched;
	bool can_change_user; /* a login has entered without no_new_privs */
};

struct forks {
	int64_t refused;	    /* when one last was */
	enum setting_id full_limit; /* what was full when the last login got the reserve */
	int64_t due;
};

struct meter {
	struct source last_calls;
	int64_t polled, due;
	bool members_changed; /* a process came or went since the last poll */
	int cores, busy_threads;
	int64_t reserve_checked;
	struct disk_io disk; /* it falls from a child's death until its parent is sampled */
	bool crowded;	     /* so that reading a busy member could take seconds */
};

struct memory {
	int64_t used;		/* the best estimate */
	int64_t resident;	/* the sum over the members, counting shared pages each time */
	int64_t grown;		/* an upper bound of the members' growth since the last walk */
	int64_t grown_unmapped; /* the same for what no page table shows */
	int64_t measured_at, measure_cost;
	int64_t shared_memory;
	int64_t segments, host_segments;   /* parts of it */
	int64_t in_files;		   /* the part of the use that no death would free */
	int64_t files_before, used_before; /* when the cap was last enforced */
	int64_t unfreeable;		   /* how far those files may take the use past the cap */
	int64_t claimed, peak;
	int64_t killed_at, brk_due;
	int64_t shown_cap, shown_used, shown_at;
	bool changed, uses_host_segments;
	bool last_chance; /* a process waits for this poll, and will then free memory */
	bool lazy;	  /* the last exact figure left out pages that can be taken back unseen */
};

#define ROOM_FOLDERS 32

/* The sandbox's file systems that have a cap. */
enum store_id {
	STORE_TMP,
	STORE_SHM,
	STORE_OWN,
	STORE_DISK,
	STORE_COUNT
};

struct room {
	struct store_state {
		int64_t bytes, files; /* in use */
		bool full;
	} stores[STORE_COUNT];
	int folders[ROOM_FOLDERS]; /* those that have a bell */
	size_t folder_count;
	struct rate bells;
	int64_t changed_at, due;
	bool terminals_full;
	int64_t ipc_at_most[IPC_KIND_COUNT];
	/* The max_memory from which root last set the size of /dev/shm and the limits on IPC. */
	int64_t memory_cap;
};

struct cpu {
	int64_t total, prepaid;
	int64_t balance, settled;
	int64_t percent;  /* the rate at which it has earned since `settled`; 0 if it is full */
	bool has_balance; /* max_cpu held at the last settlement */
	bool throttled;	  /* max_cpu held it back at the last poll */
	int64_t unseen_earned; /* until when it has spent its allowance of unmetered time */
};

struct tracer {
	struct hold *holds;
	size_t count;
	struct tracee_stop {
		pid_t tid;
		int status;
	} * stops; /* that waitid() has reported and that wait their turn, the oldest first */
	size_t stop_count;
	pid_t spared;
	int64_t spared_until;
};

#define TERMINAL_LINE_SIZE 512

/* A line whose terminal was blocked. */
struct held_line {
	pid_t session;
	dev_t terminal;
	int64_t since;
	char text[TERMINAL_LINE_SIZE];
};

struct notices {
	struct limit_event events[REPORT_MAX_EVENTS];
	size_t count;
	/* By who acted (nobody, we, the host), action and setting: no flood hides another kind. */
	struct pace paces[3][2][SET_COUNT];
	int64_t throttle_logged;
	int64_t greeting_due, held_due;
	struct held_line held[8];
	size_t held_count;
	bool tasks_full;
};

struct deadlines {
	struct source wall_clock;
	int64_t armed_for;
	int64_t active_at, idle_warned;
	int64_t observed, observed_cpu;
	time_t observed_unix;
	time_t own_output; /* when the supervisor last wrote to a terminal */
	int64_t lifetime_warned, not_after_warned;
	int64_t due;
};

struct removable {
	struct source bell; /* the host's table of mounts */
	int64_t checked, due;
};

struct ending {
	struct outcome outcome;
	bool whole;
	int64_t kill_at, due;
};

/* requests.c says what each may ask. Those before RANK_HOST are paced. */
enum client_rank {
	RANK_NONE,
	RANK_OWNER,   /* the account, from inside its sandbox or outside */
	RANK_MANAGER, /* of the account */
	RANK_HOST,    /* may open logins: the unconfined owner of a run */
	RANK_ROOT,    /* unconfined */
};

struct client {
	struct source source;
	LIST_ENTRY(client) link;
	enum client_rank rank;
	uid_t uid;
	uint32_t login; /* 0 if it calls from outside */
	bool nested;	/* it calls from a run inside a login or inside another run */
	bool starter, awaits_outcome;
};

struct control {
	struct source socket;
	LIST_HEAD(, client) clients;
	bool awaits_starter;
	int64_t busy_until, managers_busy_until;
	int64_t due; /* when to accept again, after running out of descriptors */
};

/* What a sandbox of logins follows besides its terms: rules in time, managers and overrides. */
struct account_state {
	/* timed_rules.c. Without timed rules or managers, both pointers are NULL. */
	struct timeline *timeline;
	const struct phase *phase; /* also NULL if the timeline has none for these rules */
	uint32_t rules;
	int64_t learned_at, reloaded_at;
	int64_t final_since; /* Unix time: the start of a final rule that has nothing left to end */
	int64_t warned_for;  /* Unix time: the start of one that has been warned of */
	int64_t ends_at;     /* when a warning that came late runs out; 0 if there is none */
	bool making_way;     /* the sandbox is being stopped for a final rule */

	/* sandbox_overrides.c. */
	const char *state_dir; /* NULL for a run */
	struct overrides overrides;
	struct budget restricted; /* by the overrides, when the budget was last applied */
	struct deadline deadline; /* the policy's; the terms have the extended one */

	char greeting[GREETING_SIZE];
};

struct sandbox {
	struct address address;
	char user[ACCOUNT_NAME_SIZE];
	uint32_t id, next_login;
	int epoll, dir, fd_ceiling;
	struct source signals;
	const struct source *busiest; /* the listener that spoke last, or NULL */
	int64_t began;
	time_t began_unix;
	bool can_throttle, paused;

	struct terms terms;
	struct budget narrowed, budget;
	struct shared shared;
	LIST_HEAD(, login) logins;
	size_t untracked_logins; /* those whose forks are not trapped */

	pid_t keeper, command; /* the command of a run is the supervisor's child */
	int keeper_pipe;
	struct purge_cgroup keeper_cgroup;
	int64_t keeper_due; /* when to replace one that has died */
	uint32_t command_login;

	const struct backend *backend;
	struct lack cgroup_failure; /* why there is none; it outlasts the login that met it */
	struct members members;
	struct nested nested;
	struct forks forks;
	struct meter meter;
	struct memory memory;
	uid_t container_uid; /* of those who mount file systems; 0 until one has */
	struct room room;
	struct cpu cpu;
	struct tracer tracer;
	struct notices notices;
	struct deadlines deadlines;
	struct removable removable;
	struct ending ending;
	struct control control;
	struct account_state account;
};

static inline bool sandbox_is_run(const struct sandbox *sandbox)
{
	return sandbox->address.name[0] != '\0';
}

/* Its walls are no longer the policy's. The network's relay is of no login. */
static inline bool member_is_stale(const struct sandbox *sandbox, const struct member *member)
{
	return member->login->id && member->login->walls != sandbox->terms.walls;
}

/* Brings a due time forward. */
static inline void due_by(int64_t *due, int64_t time)
{
	*due = MIN(*due, time);
}

/* sources.c: the descriptors that the event loop watches. */
MUST_CHECK int events_add(struct sandbox *sandbox, struct source *source);
void events_remove(struct sandbox *sandbox, struct source *source);
void events_close(struct sandbox *sandbox, struct source *source);

/* False, with EMFILE, for the last few descriptors: without them the meter would be blind. */
bool events_can_keep(const struct sandbox *sandbox, int fd);

/* lookup.c: finding a login or a member, and reaching it. */
struct login *login_find(const struct sandbox *sandbox, uint32_t id);

bool login_is_carrier(const struct login *login, pid_t pid);

/* The PAM sessions, or runs, that are open. */
size_t logins_count_open(const struct sandbox *sandbox);

/* Sends to the login's session, if login is not NULL and the other side has room. */
void login_tell(const struct login *login, enum wire_type type, const void *data);

struct member *member_find(const struct sandbox *sandbox, pid_t pid);

void member_signal(const struct member *member, int signal);

/* For a limit. */
void member_kill(struct member *member);

/* True once the process behind a pidfd has exited. */
bool pidfd_has_exited(int pidfd);
