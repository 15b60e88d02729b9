/* What is said to a supervisor, and what it answers. messages.c lists the fields of each. */
#pragma once

#include <limits.h>

#include "lib/sandbox/lacks.h"
#include "lib/sandbox/shared.h"
#include "lib/sandbox/tag.h"
#include "lib/sandbox/traps.h"
#include "lib/spec/spec.h"
#include "lib/wire/fields.h"

/* The refusal of what a supervisor does not know. Nothing is ever dropped instead. */
#define PROTOCOL_TOO_OLD                                                                           \
	"the running sandbox began before sandlock was upgraded, and cannot take %s; end it with " \
	"`sandlock stop`, or wait until it has ended"

/* Each is SETTING_OFF when there is no limit. */
struct budget {
	int64_t memory;	   /* bytes */
	int64_t processes; /* a count */
	int64_t cpu;	   /* percent of one core */
};

#define BUDGET_UNLIMITED ((struct budget){ SETTING_OFF, SETTING_OFF, SETTING_OFF })

/* What the policy says of a whole sandbox. */
struct terms {
	/*
	 * The number of each SUPERVISED setting; of a list, its length, and of a text, 1 if there
	 * is one. A supervisor refuses terms in which a setting that it does not know is in use.
	 */
	int64_t of[SET_COUNT];
	uint64_t walls;	    /* a digest of the settings that are fixed at entry */
	uint8_t deny_login; /* for sessions that do not come through PAM */
	uint32_t on_exec_count;
	struct on_exec_rule on_exec[ON_EXEC_MAX];
};

/* The walls of an account that the policy no longer confines. No login has them. */
#define WALLS_NONE UINT64_MAX

static inline struct budget terms_budget(const struct terms *terms)
{
	return (struct budget){ terms->of[SET_MAX_MEMORY], terms->of[SET_MAX_PROCESSES],
				terms->of[SET_MAX_CPU] };
}

static inline bool budget_equal(struct budget a, struct budget b)
{
	return a.memory == b.memory && a.processes == b.processes && a.cpu == b.cpu;
}

/* The lower of each limit. */
struct budget budget_lower(struct budget a, struct budget b);

/* True if limit a allows at least as much as limit b. */
bool limit_covers(int64_t a, int64_t b);

void terms_from_spec(struct terms *terms, const struct spec *spec);

/* Terms that were decoded from a message must be within the bounds that a policy has. */
MUST_CHECK int terms_check(const struct terms *terms, struct error *err);

/* One for each setting; 0 for those that are no wall, and for later ones that are not in use. */
struct wall_digests {
	uint32_t of[SET_COUNT];
};

void terms_wall_digests(struct wall_digests *digests, const struct spec *spec);

/* Of a packed timeline: see timeline.h. */
#define TIMELINE_MAX_SIZE ((size_t)(16 * KIB))

struct reload_request {
	struct terms terms;
	uint32_t timed_rules_size;
	uint8_t timed_rules[TIMELINE_MAX_SIZE];
};

#define OVERRIDE_MAX_SECONDS ((int64_t)3650 * 86400)
#define RESTRICTIONS_MAX 8
#define EXTENSIONS_MAX 16

/* What gives an account a not_after. These numbers are stored. */
enum deadline_kind {
	DEADLINE_UNKNOWN,
	DEADLINE_ORDINARY,
	DEADLINE_FINAL, /* a final rule holds */
};

/* See overrides.h. */
struct overrides {
	uint32_t extension_count; /* one for each deadline, the latest given last */
	struct extension {
		int64_t not_after; /* the policy's, when it was given */
		int64_t seconds;
		uid_t by;
		uint32_t kind; /* enum deadline_kind */
	} extension[EXTENSIONS_MAX];
	uint32_t restriction_count;
	struct restriction {
		struct budget budget;
		int64_t until; /* NEVER: until it is reset */
		uid_t by;
	} restrictions[RESTRICTIONS_MAX];
	uint8_t paused;
	uid_t paused_by;
};

struct resume_request {
	uid_t by; /* the manager for whom root asks */
};

struct extend_request {
	int64_t seconds;
	int64_t at; /* Unix time whose not_after is meant; 0 for the next that ends access */
	uint8_t reset;
	uid_t by; /* the manager for whom root asks */
};

/* The text has to fit in this when it is escaped, too. */
#define ANNOUNCE_SIZE 301

struct announce_request {
	char text[ANNOUNCE_SIZE];
};

struct join {
	struct terms terms;
	struct wall_digests digests;
	struct wire_session session;
	uint32_t traps; /* enum filter_trap */
	char greeting[GREETING_SIZE];
	uint32_t timed_rules_size;
	uint8_t timed_rules[TIMELINE_MAX_SIZE];
};

/* Beyond max_tasks, for logins to a full sandbox. sshd's own processes count among them. */
#define RESERVE_TASKS 16

struct welcome {
	struct tag tag;
	struct shared shared;
	pid_t supervisor, keeper;
	uid_t supervisor_uid;
	uint8_t has_cgroup;
	uint8_t counts_ipc;   /* it counts an IPC namespace and a /dev/shm that the walls bring */
	uint8_t holds_shares; /* it takes WIRE_SHARES */
	uint32_t spare_tasks; /* what a login to a full sandbox may have beyond max_tasks */
	uint32_t max_lacks;   /* how many of a login's lacks it has room for */
};

struct built_walls {
	struct shared shared;
	struct view_plan view;
	uint8_t pinned;
	cpu_set_t cores;
	struct lacks lacks;
};

/* What became of the command of a `run`: the si_code and si_status of waitid(). */
struct child_event {
	int code, status;
};

#define SANDBOX_NAME_SIZE 64
#define ACCOUNT_NAME_SIZE 257
#define REPORT_MAX_EVENTS 8
#define REPORT_MAX_PROCESSES 512

struct status_request {
	uint8_t with_processes;
};

enum sandbox_state {
	STATE_RUNNING,
	STATE_PAUSED,
	STATE_STOPPING
};

/* A limit refused something, or ended a process. */
struct limit_event {
	int64_t time;	 /* Unix time of the last one */
	uint32_t count;	 /* how many like it came in a row */
	int32_t setting; /* enum setting_id */
	pid_t pid;
	char command[16];
	char action[16]; /* refused, killed, throttled, would-refuse, would-kill, would-throttle */
	char text[200];	 /* the line that the user's terminals got */
};

/* A limit that the kernel holds by itself. Both are 0 if it is off. */
struct report_room {
	int64_t cap, use;
};

struct report_process {
	pid_t pid;
	uint32_t login;
	uint8_t stale;
	char command[16];
	int64_t memory; /* bytes */
	int64_t cpu;	/* nanoseconds */
};

struct report {
	char name[SANDBOX_NAME_SIZE]; /* of a run; empty for the logins of an account */
	char user[ACCOUNT_NAME_SIZE];
	uid_t uid;
	uint32_t sandbox; /* as in the tag */
	uint32_t state;	  /* enum sandbox_state */
	pid_t supervisor_pid;
	int64_t started; /* Unix time */
	int64_t idle;	 /* seconds; SETTING_OFF without idle_timeout */
	uint8_t in_flight;
	uint8_t has_cgroup;

	uint32_t logins, processes, stale_processes, peak_processes;
	int64_t memory, peak_memory;
	int64_t cpu; /* nanoseconds, since the start */
	/* By the living processes and the children that they have waited for: these can fall. */
	int64_t bytes_read, bytes_written;

	struct budget budget;	/* in force: the policy's, narrowed */
	struct budget narrowed; /* what it may not exceed, whatever the policy says */
	struct terms terms;
	struct overrides overrides;
	int64_t next_final; /* Unix time at which a final rule will end it, or 0 */
	/* Of the oldest login with processes. Where they differ from the policy's, it is stale. */
	struct wall_digests digests;
	/* False if a login began with no budget, so that max_processes cannot bind it. */
	uint8_t counts_forks;
	struct lacks lacks;

	struct report_room tmp, disk, terminals;
	uint32_t event_count; /* oldest first */
	struct limit_event events[REPORT_MAX_EVENTS];
	uint32_t listed_count; /* largest first */
	struct report_process listed[REPORT_MAX_PROCESSES];
};

struct restrict_request {
	struct budget budget; /* SETTING_OFF: left as it is */
	uint8_t force;	      /* even below the current use */
	uint8_t reset;	      /* root and managers: back to the policy's budget */
	int64_t seconds;      /* root and managers: it lasts this long, and not until a reset */
	uid_t by;	      /* the manager for whom root asks */
};

enum stop_scope {
	STOP_ALL,
	STOP_OTHERS, /* all but the caller's login */
	STOP_STALE,  /* the logins whose walls are not `walls` */
};

struct stop_request {
	uint32_t scope;
	uint64_t walls; /* 0: those of the latest login or reload */
	uint8_t dry_run;
};

/*
 * The answer to WIRE_STOP and WIRE_SWEEP. It comes when the processes are gone, which can take
 * stop_grace. A supervisor with nothing left exits just after it: wait for the end of the socket.
 */
struct outcome {
	uint32_t logins, processes;  /* how many were ended */
	uint8_t whole;		     /* nothing is left */
	char reason[32];	     /* stop, idle_timeout, max_lifetime, not_after, timeout */
	uint32_t terminals, blocked; /* for WIRE_ANNOUNCE: how many took the line, and did not */
};

/* Between a supervisor and `sandlock run`, for --report and --callback. */
#define TOTALS_MAX_LIMITS 16
#define TOTALS_NAME_SIZE 32
#define EVENT_ARGUMENTS_SIZE 4096

/* What one run used, and what became of it. Settings go by name. */
struct run_totals {
	int64_t wall, cpu; /* nanoseconds */
	int64_t peak_memory, peak_processes;
	char ended_for[TOTALS_NAME_SIZE]; /* why the supervisor ended it, as in the log */
	char killed_by[TOTALS_NAME_SIZE]; /* the limit for which the kernel killed some process */
	char passed[TOTALS_NAME_SIZE]; /* the first fatal limit that the command's process passed */
	uint32_t limit_count;
	char limits[TOTALS_MAX_LIMITS][TOTALS_NAME_SIZE];
};

/* Only one is under way at a time. */
struct run_event {
	pid_t pid;
	char limit[TOTALS_NAME_SIZE], action[16]; /* both empty for an exec */
	char path[PATH_MAX];
	uint32_t argument_count;
	char arguments[EVENT_ARGUMENTS_SIZE]; /* each ends with NUL */
};

struct run_answer {
	struct budget budget; /* SETTING_OFF: left as it is */
	uint8_t stop;
};

extern const struct field terms_fields[], lacks_fields[];

/* The fields of a type of message; NULL if it carries nothing yet. */
const struct field *messages_fields(enum wire_type type);

/* The size of its structure. */
size_t messages_size(enum wire_type type);

static inline MUST_CHECK int messages_send(int socket, enum wire_type type, const void *data,
					   int64_t deadline)
{
	return fields_send(socket, type, messages_fields(type), data, deadline);
}

/* For a message whose type the caller has checked. */
static inline MUST_CHECK int messages_decode(struct message *message, void *out,
					     enum fields_reading reading, struct error *err)
{
	return fields_decode(messages_fields(message->type), message, out, reading, err);
}
