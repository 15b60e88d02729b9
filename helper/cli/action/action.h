/* The frame of the commands that change sandboxes: choose them, act on all at once, report each. */
#pragma once

#include "cli/inventory/selection.h"
#include "lib/state/overrides.h"

/* What became of one sandbox, in both forms. With an empty line it goes unmentioned. */
struct result {
	json_object *json;
	char line[1024];
	bool dry_run;
};

/* What one command line asks for. */
struct action {
	enum inventory_purpose purpose;
	struct selection selection;
	bool for_managers;   /* and root, but not for the account itself */
	bool for_deputy;     /* for other accounts, a confined manager has their deputy run it */
	bool all_by_default; /* without NAME: all that the caller can see */
	bool with_stopped;   /* those that are only a workspace too */
	bool any_name;	     /* even one that is no account and no run */
	/* Printed if there was nothing to do. NULL makes a NAME that is not running an error. */
	const char *nothing;
	union {
		struct announce_request announce;
		struct extend_request extend;
		struct restrict_request restriction;
		struct resume_request resume;
		enum stop_scope scope;
		bool force;
		struct reload_plan *plans;
	} request;

	/* Both get the reports of those that answer at once. `tell` is not called for a failure. */
	void (*perform)(struct action *action);
	void (*tell)(const struct action *action, const struct target *target,
		     struct result *result);
	/* Optional: work that belongs to no target. It reports through action_report(). */
	int (*finish)(struct action *action, struct error *err);

	/* These are valid while it runs. */
	struct inventory *inventory;
	json_object *results;
};

/* Returns the exit status: a failure for any one sandbox is a failure. */
int action_run(const struct cli *cli, struct action *action);

/* Sends one request to each, waits, and brings the reports up to date. */
void action_request(struct inventory *inventory, enum wire_type request, const void *data);

/* The two halves of that. */
void action_send(struct inventory *inventory, enum wire_type request, const void *data);
void action_await(struct inventory *inventory);

/* Prints the line, unless the command prints JSON, and adds the object to the results. */
void action_report(const struct action *action, const char *label, struct result *result);

/* Appends to the line. */
#define result_say(result, ...) text_append((result)->line, sizeof((result)->line), __VA_ARGS__)

/* The budget in force, and what a stop has ended. */
void result_add_budget(struct result *result, const struct report *report);
void result_add_outcome(struct result *result, const struct outcome *outcome);

/* A record like a supervisor's, for what no supervisor sees. */
void action_log(const char *event, const char *user, const char *run, const char *format, ...)
	PRINTF_LIKE(4, 5);

/* Changing an account's overrides, whether or not its sandbox runs. */

struct override_change {
	enum wire_type type;
	/* For an account with no supervisor: 1 if it has changed target->overrides, 0 if not, -1.
	 */
	int (*change)(const struct action *action, struct target *target, struct error *err);
	void (*log)(const struct action *action, const struct target *target);
};

/* Afterwards target->overrides is up to date, and target->done says whether anything was done. */
void override_perform(struct action *action, const struct override_change *change);

/* Exits with a usage error if it is none. */
int64_t override_parse_duration(const struct cli *cli, const char *text);

/* Ending sandboxes: by asking their supervisors, and where that fails by force. */

/*
 * Sends a stop (or with WIRE_SWEEP, a sweep) to every target that runs and has not been refused,
 * and waits for the outcomes. A whole stop also ends those whose supervisor hangs or is dead.
 */
void stop_all(struct inventory *inventory, enum wire_type request, enum stop_scope scope);

/* outcome.reason where no supervisor gave one. */
#define REASON_SUPERVISOR_KILLED "supervisor-killed"
#define REASON_SUPERVISOR_DIED "supervisor-died"

/* Kills the supervisor, and waits until its keeper has ended the rest. */
MUST_CHECK int stop_by_force(struct target *target, struct error *err);

/* Clears what a dead supervisor left, unless a login has done so meanwhile. */
MUST_CHECK int stop_clear_dead(struct target *target, const char *state_dir, struct error *err);
