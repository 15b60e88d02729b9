/* Keeping a run's totals, and the events for its callback. */
#pragma once

#include "supervisor/output/limit_text.h"

/* From the login's own terms, or from a reload. */
void run_report_set_terms(struct login *login, const struct terms *terms);

/* Counts it for the login of its process, or for every login if that is not known. */
void run_report_limit(struct sandbox *sandbox, const struct limit_hit *hit);
void run_report_login_limit(struct login *login, const struct limit_hit *hit);

/* The member went past a limit. With `decides`, that is the verdict if it is the command. */
void run_report_passed(const struct member *member, enum setting_id limit, enum limit_action action,
		       bool decides);

/* The supervisor begins to end the login. */
void run_report_ending(struct login *login, const char *reason);

/* The run's command has ended. What it left is killed, so that the totals are final. */
void run_report_command_ended(struct sandbox *sandbox, struct login *login);

/* Leaves the rest to ending.c, with no stop_grace. */
void run_report_kill_now(struct sandbox *sandbox, struct login *login);

/* The login's CPU time so far, in nanoseconds. */
int64_t run_report_cpu(const struct sandbox *sandbox, const struct login *login);

/* Just before the session closes. An exec that still waits for an answer is refused. */
void run_report_close(const struct sandbox *sandbox, struct login *login);

/* Queues an event for the callback. False if there is no memory for it. */
bool run_report_add_event(struct login *login, const struct pending_event *event);

/* Forgets the event that has been answered, and sends the next. */
void run_report_next_event(struct login *login);

/* Adds a limit of `run`, or with NULL of the sandbox, to the totals of the nested runs it struck.
 */
void run_report_nested_limit(const struct sandbox *sandbox, struct nested_run *run,
			     const struct limit_hit *hit);
