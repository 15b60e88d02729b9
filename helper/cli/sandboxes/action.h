/* The frame of the commands that change sandboxes: choose them, act on all at once, report each. */
#pragma once

#include "cli/sandboxes/selection.h"

/* What became of one sandbox, in both forms. With an empty line it goes unmentioned. */
struct result {
	json_object *json;
	char line[1024];
	bool dry_run;
};

struct action {
	enum inventory_purpose purpose;
	bool root_only;
	bool for_managers;   /* and root, but not for the account itself */
	bool all_by_default; /* without NAME: all that the caller can see */
	bool with_stopped;   /* those that are only a workspace too */
	/* Printed if there was nothing to do. NULL makes a NAME that is not running an error. */
	const char *nothing;
	bool any_name; /* even one that is no account and no run */

	/* Both get the reports of those that answer at once. `tell` is not called for a failure. */
	void (*perform)(struct inventory *inventory, void *context);
	void (*tell)(const struct target *target, struct result *result, void *context);
	/* Optional: work that belongs to no target. It reports through action_report(). */
	int (*finish)(struct inventory *inventory, const struct selection *selection,
		      json_object *results, void *context, struct error *err);
};

/* Returns the exit status: a failure for any one sandbox is a failure. */
int action_run(const struct cli *cli, struct selection *selection, const struct action *action,
	       void *context);

/* Sends one request to each, waits, and brings the reports up to date. */
void action_request(struct inventory *inventory, enum wire_type request, const void *data);

/* The second half of that, after requests that differ. */
void action_await(struct inventory *inventory);

/* Prints the line, unless the command prints JSON, and adds the object to the results. */
void action_report(const struct cli *cli, json_object *results, const char *label,
		   struct result *result);

/* Appends to the line. */
void result_say(struct result *result, const char *format, ...) PRINTF_LIKE(2, 3);

/* The budget in force, and what a stop has ended. */
void result_add_budget(struct result *result, const struct report *report);
void result_add_outcome(struct result *result, const struct outcome *outcome);

/* A record like a supervisor's, for what no supervisor sees. */
void action_log(const char *event, const char *user, const char *run, const char *format, ...)
	PRINTF_LIKE(4, 5);
