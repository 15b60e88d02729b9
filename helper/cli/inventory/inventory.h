/* The sandboxes that a command is about: finding them, and asking what is known of each. */
#pragma once

#include "cli/common/cli.h"
#include "launch/cgroup/tree.h"
#include "lib/base/clock.h"
#include "lib/pam/stack.h"
#include "lib/state/history/events.h"
#include "lib/state/workspace/workspace.h"
#include "lib/wire/client.h"
#include "lib/wire/timeline.h"

enum target_state {
	TARGET_RUNNING = STATE_RUNNING,
	TARGET_PAUSED = STATE_PAUSED,
	TARGET_STOPPING = STATE_STOPPING,
	TARGET_UNRESPONSIVE, /* it has a socket, and has given no answer that can be read */
	TARGET_DEAD,	     /* a crash has left its socket */
	TARGET_STOPPED,
	TARGET_STATE_COUNT
};

/* Use per second, between two reports. */
struct rates {
	int64_t cpu; /* percent of one core */
	int64_t read, written;
};

/* One sandbox. Whose it is comes from the address: a user's own supervisor could claim anything. */
struct target {
	struct address address;
	struct account account; /* of a deleted account, only the name and uid; home is NULL */
	const char *host;	/* only in a frame of the past */
	enum target_state state;
	const struct workspace *workspaces;
	size_t workspace_count;

	struct report *report; /* NULL unless it has answered */
	int64_t reported_at;
	struct rates rates;

	/* The request under way, and how it went. */
	int socket;		/* to its supervisor; -1 until the first request */
	enum wire_type awaited; /* 0: nothing */
	int64_t deadline;
	int64_t last_deadline; /* on a host so busy that supervisors wait for a core */
	struct outcome outcome;
	struct overrides overrides;
	bool named;   /* it stays in the inventory even if there is nothing of it */
	bool done;    /* the command has had its turn with it */
	bool refused; /* the command must leave it alone */
	bool failed;
	struct error err;
};

struct inventory {
	const struct cli *cli;
	const char *runtime_dir, *state_dir;
	struct policy *policy; /* NULL if it is broken */
	bool policy_binds;     /* it is whole and trusted, so a login would follow it */
	bool dry_run;
	struct stacks stacks;
	struct workspace_list stored;
	struct target *targets;
	size_t count;
	/* Optional. Called for each socket before the slow work of looking up accounts. */
	void (*on_socket)(struct target *target, void *context);
	void *context;
};

static inline struct target *inventory_end(const struct inventory *inventory)
{
	return inventory->targets ? inventory->targets + inventory->count : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is the name that it declares. */
#define FOR_EACH_TARGET(each, inventory)                                                           \
	for (struct target *each = (inventory)->targets; each != inventory_end(inventory); each++)
/* NOLINTEND(bugprone-macro-parentheses) */

enum inventory_purpose {
	INVENTORY_LOOK,
	INVENTORY_CHANGE, /* a policy named with --conf must say which inventory it is */
	INVENTORY_POLICY, /* the policy must bind */
};

/* Reads the policy for its folders. */
MUST_CHECK int inventory_open(struct inventory *inventory, const struct cli *cli,
			      enum inventory_purpose purpose, struct error *err);
void inventory_close(struct inventory *inventory);
#define AUTO_INVENTORY __attribute__((cleanup(inventory_close)))

/*
 * Finds the sandboxes that have a socket or a workspace, in name order: those of one account, or
 * with NULL of all. `run` picks one of the account's: "" its logins, NULL any.
 */
MUST_CHECK int inventory_find(struct inventory *inventory, const struct account *account,
			      const char *run, struct error *err);

/* Adds the account's logins as a stopped target that is never dropped, unless they are there. */
MUST_CHECK int inventory_add_account(struct inventory *inventory, uid_t uid, struct error *err);

/* Keeps the targets for which `wanted` is true; with NULL, none. */
void inventory_keep(struct inventory *inventory,
		    bool (*wanted)(const struct target *, const void *context),
		    const void *context);
void inventory_drop_stopped(struct inventory *inventory);
void inventory_drop_runs(struct inventory *inventory);
void inventory_sort(struct inventory *inventory);

/* Calls `visit` for each socket in our folders, or with suffix ".lock" for each lock. */
typedef int inventory_visitor(const struct address *address, void *context, struct error *err);
MUST_CHECK int inventory_scan(const struct inventory *inventory, const char *suffix,
			      inventory_visitor *visit, void *context, struct error *err);

/* Calls `visit` for each account whose own folder of runs the caller is to look in. */
typedef int inventory_user_visitor(uid_t uid, void *context, struct error *err);
int inventory_each_user(const char *runtime_dir, inventory_user_visitor *visit, void *context,
			struct error *err);

/* What a command does last: it clears the dead sandboxes that its caller may clear. */
void crashes_clear(const struct cli *cli);

/*
 * What the policy now asks of an account's logins. 1 if it confines them, 0 if not, -1. `spec` is
 * from spec_borrow(), and `digests` may be NULL.
 */
MUST_CHECK int inventory_resolve(const struct inventory *inventory, struct spec *spec,
				 struct terms *terms, struct wall_digests *digests,
				 struct error *err);

/* The same, for a caller that needs no specification. */
MUST_CHECK int inventory_terms(const struct inventory *inventory, const struct target *target,
			       struct terms *terms, struct wall_digests *digests,
			       struct error *err);

/* The same, with what it asks at other times. The caller frees *timeline, which may be NULL. */
MUST_CHECK int inventory_timeline(const struct inventory *inventory, const struct target *target,
				  struct terms *terms, struct timeline **timeline,
				  struct error *err);

/*
 * Corrects what each report says is stale or lacking: a supervisor knows only the policy of its
 * latest login or reload.
 */
void inventory_mark_stale(struct inventory *inventory);

/* After that, on a report with processes: whether this one runs in it, behind old walls. */
bool inventory_caller_is_stale(const struct target *target);

static inline bool target_is_degraded(const struct target *target)
{
	return target->report && target->report->lacks.count > 0;
}

static inline bool target_is_run(const struct target *target)
{
	return target->address.name[0];
}

/*
 * Fills an account that is still empty, by `name` or with NULL by uid. A sandbox can outlive its
 * account, and a container may have none: it then gets only the uid, and that name or the number.
 */
MUST_CHECK int inventory_look_up(struct account *account, const char *name, uid_t uid,
				 struct error *err);

/* True of a deleted or renumbered account, if that uid is now another's. */
bool account_has_lost_uid(const struct account *account, uid_t uid);

static inline bool target_has_lost_uid(const struct target *target)
{
	return target->state == TARGET_STOPPED &&
	       account_has_lost_uid(&target->account, target->address.uid);
}

static inline bool target_has_quotas(const struct target *target)
{
	return !target_is_run(target) && !target_has_lost_uid(target);
}

const char *target_state_name(enum target_state state);

/* For qsort(): by account, then by run, with student9 before student10. */
int target_compare_names(const void *one, const void *other);

/* The NAME that the caller would give for it. Whoever prints it escapes it. */
struct target_label {
	char text[ACCOUNT_NAME_SIZE + SANDBOX_NAME_SIZE];
};

struct target_label target_label(const struct target *target);

/* What was killed or ended lately, also in earlier sandboxes of the account. */
void inventory_lost_jobs(const struct inventory *inventory, const struct target *target,
			 struct lost_jobs *lost);

/* Many supervisors are asked at once, so that one that hangs holds up none of the others. */

#define SUPERVISOR_COMMAND "sandlock-superv"

/* Commands that only show use the short timeout, unless a supervisor is waiting for a core. */
#define QUERY_SHORT_TIMEOUT (600 * MSEC)
#define QUERY_TIMEOUT (5 * SECOND)

/* Sends a request and does not wait. A failure, now or later, is recorded in the target. */
void ask_send(struct target *target, enum wire_type request, const void *data, int64_t timeout);

/* Waits for each answer until its deadline. If a stop leaves nothing, for the supervisor's exit. */
void ask_collect(struct inventory *inventory);

/* Gets the reports. Sandboxes that turn out to have gone, leaving no workspace, are dropped. */
void ask_status(struct inventory *inventory, bool with_processes, int64_t timeout);

/* The same in two steps, for a caller that waits longer for some than for others. */
void ask_for_report(struct target *target, bool with_processes, int64_t timeout);
void ask_collect_reports(struct inventory *inventory);

/* Asks again, with the long timeout, those that missed the short one. */
void ask_again(struct inventory *inventory);

/* The figures and caps of pools are read from the kernel. */

/* A cap that is off, or a figure that cannot be read, is SETTING_OFF. */
struct pool_use {
	struct cgroup_id id;
	int64_t sandboxes; /* of those that the command is about */
	int64_t memory, swap, tasks, cpu_usec, ran_out;
	int64_t max_memory, max_swap, max_cpu, max_tasks, weight, max_io_read, max_io_write;
};

/* Finds the target's cgroup, and with it its pool. False if it has none. */
bool pools_locate(const struct target *target, struct cgroup_id *id);

/* False if the target is in no pool. */
bool pools_read(const struct target *target, struct pool_use *pool);

/* The pools that the targets are in, in name order. The caller frees the result. */
struct pool_use *pools_gather(const struct inventory *inventory, size_t *count);
