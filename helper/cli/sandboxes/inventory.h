/* The sandboxes that a command is about: finding them, and what is known of each. */
#pragma once

#include "cli/common/cli.h"
#include "lib/pam/stack.h"
#include "lib/protocol/client.h"
#include "lib/protocol/timeline.h"
#include "lib/workspace/workspace.h"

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

/* Calls `visit` for each socket in the inventory's folders, or with suffix ".lock" for each lock.
 */
typedef int inventory_visitor(const struct address *address, void *context, struct error *err);
MUST_CHECK int inventory_scan(const struct inventory *inventory, const char *suffix,
			      inventory_visitor *visit, void *context, struct error *err);

/* Calls `visit` for each account whose own folder of runs the caller is to look in. */
typedef int inventory_user_visitor(uid_t uid, void *context, struct error *err);
int inventory_each_user(const char *runtime_dir, inventory_user_visitor *visit, void *context,
			struct error *err);

/* What the policy now asks of an account's logins. 1 if it confines them, 0 if not, -1. */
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

static inline bool target_is_degraded(const struct target *target)
{
	return target->report && target->report->lacks.count > 0;
}

static inline bool target_is_run(const struct target *target)
{
	return target->address.name[0];
}

/* True of a deleted or renumbered account, if that uid is now another's. */
bool account_has_lost_uid(const struct account *account, uid_t uid);

static inline bool target_has_lost_uid(const struct target *target)
{
	return target->state == TARGET_STOPPED &&
	       account_has_lost_uid(&target->account, target->address.uid);
}

const char *target_state_name(enum target_state state);

/* For qsort(): by account, then by run, with student9 before student10. */
int target_compare_names(const void *one, const void *other);

/* The NAME that the caller would give for it. Whoever prints it escapes it. */
struct target_label {
	char text[ACCOUNT_NAME_SIZE + SANDBOX_NAME_SIZE];
};

struct target_label target_label(const struct target *target);
