/* The logins of a sandbox: admitting them, their terms and deadlines, and ending them. */
#pragma once

#include "supervisor/state/sandbox.h"

/* capacity.c: whether the sandbox takes one more login, or one more process from a host. */

/* Also makes its terms the sandbox's where they should be, and sets login->rescue. */
MUST_CHECK int capacity_admit_login(struct sandbox *sandbox, struct login *login,
				    const struct join *join, struct error *err);
MUST_CHECK int capacity_admit_process(struct sandbox *sandbox, const struct login *login, pid_t pid,
				      struct error *err);

/* Its carrier has come in. Past max_logins, that has a short time in which to start a session. */
void capacity_await_session(struct sandbox *sandbox, struct login *login);

/* False for a login past max_logins whose process, or whose carrier, has no terminal. */
bool capacity_admit_spare(struct sandbox *sandbox, struct login *login, pid_t pid);

/* Ends such a login when its time is up. */
void capacity_expire(struct sandbox *sandbox, struct login *login);

/*
 * For each child of sshd's carrier: a shell or a command, perhaps on a shared connection. Returns
 * 0, or the HELLO_ error that says why not.
 */
int capacity_admit_session(struct sandbox *sandbox, struct login *login);

/* greeting.c: finding a login's interactive shell, where no trapped call shows it. */

/* A process has come into the login. */
void greeting_expect(struct sandbox *sandbox, struct login *login);
void greeting_look(struct sandbox *sandbox);

/* network.c: the processes that a sandbox's network walls rest on. */

/* WIRE_NETWORK, which it answers. -1 if the login cannot go on. */
MUST_CHECK int network_take(struct sandbox *sandbox, const struct login *login,
			    struct message *message);

/* Ends the relay, and waits for it. */
void network_end(void);

/* limits.c: the budget in force: the policy's, less what `restrict` and on_exec have given up. */

/* Puts the terms and `narrowed` in force. If the kernel refuses, the sandbox ends. */
void limits_apply(struct sandbox *sandbox);

/* Lowers `narrowed` for good. Returns true if the budget in force has changed. */
bool limits_restrict(struct sandbox *sandbox, struct budget wanted);

/* From a login or a reload. What was narrowed stays narrowed. */
void limits_set_terms(struct sandbox *sandbox, const struct terms *terms);

/* Gives the open logins the terms' timeout, as a reload does and a new login does not. */
void limits_set_timeouts(struct sandbox *sandbox);

/* Fails if the request would raise one of the `current` limits, or cannot be enforced. */
MUST_CHECK int limits_check_restriction(struct sandbox *sandbox,
					const struct restrict_request *request,
					struct budget current, struct error *err);

/* timed_rules.c: following the rules that start and end, including final ones. */

/* Takes the terms and the packed timeline of a reload. */
MUST_CHECK int timed_rules_reload(struct sandbox *sandbox, const struct terms *terms,
				  const void *bytes, size_t size, struct error *err);

/* Takes those of a login, unless it read the policy before the latest reload. */
MUST_CHECK int timed_rules_join(struct sandbox *sandbox, const struct join *join,
				struct error *err);

/* Brings the sandbox up to this Unix time. Returns that of the next change, or 0. */
int64_t timed_rules_follow(struct sandbox *sandbox, int64_t now);

/* A login has come: earlier work that a final rule ends must be gone before it can enter. */
void timed_rules_make_way(struct sandbox *sandbox);

/* sandbox_overrides.c: what outlasts a sandbox: the account's overrides and its balance of CPU
 * time. */

/* Reads what is stored, while the supervisor is still root. `group` is its later group. */
MUST_CHECK int sandbox_overrides_open(struct sandbox *sandbox, gid_t group, bool has_cpu_burst,
				      struct error *err);
void sandbox_overrides_close(struct sandbox *sandbox);

/* Ends the restrictions that have run out by this Unix time. Returns when the next does, or 0. */
int64_t sandbox_overrides_follow(struct sandbox *sandbox, int64_t now);

MUST_CHECK int sandbox_overrides_extend(struct sandbox *sandbox,
					const struct extend_request *request, uid_t by,
					struct error *err);

/* Any `restrict`. That of root or a manager, who have `authority`, is stored for an account. */
MUST_CHECK int sandbox_overrides_restrict(struct sandbox *sandbox,
					  const struct restrict_request *request, bool authority,
					  uid_t by, struct error *err);

/* Only stores it. */
MUST_CHECK int sandbox_overrides_pause(struct sandbox *sandbox, bool paused, uid_t by,
				       struct error *err);

/* totals.c: one login's own totals: max_total_cpu_time, and the peaks for a run with --report. */

/* Acts on what the meter has found since the last call, and hurries the meter if need be. */
void totals_check(struct sandbox *sandbox);

/* A process has come in from the host. A run's clock starts then, with its walls standing. */
void totals_enter(struct sandbox *sandbox, struct login *login, pid_t pid);

/* Like ending_begin(), with no stop_grace. */
void totals_kill(struct sandbox *sandbox, struct login *login, const char *reason, const char *why);

/* idle.c: what "idle" and "a command in flight" mean. */

/* True if an open login has a foreground job or a remote command. */
bool idle_command_in_flight(struct sandbox *sandbox);

/* Sets deadlines.active_at to now if anything of note has happened since the last call. */
void idle_observe(struct sandbox *sandbox);

/* deadlines.c: timeout, idle_timeout, max_lifetime and not_after. */

MUST_CHECK int deadlines_setup(struct sandbox *sandbox);

/* Warns of what is near, begins to end what is due, and sets deadlines.due. */
void deadlines_apply(struct sandbox *sandbox);

/* ending.c: ending a login's processes: a warning, SIGHUP and SIGTERM, stop_grace, SIGKILL. */

/* `reason` is a word for the log. `why`, if not NULL, is for the user. Neither frees a login. */
void ending_begin(struct sandbox *sandbox, struct login *login, const char *reason,
		  const char *why);
void ending_begin_all(struct sandbox *sandbox, const char *reason, const char *why);

/* Cuts the grace of what is being ended short, to this time. */
void ending_shorten_grace(struct sandbox *sandbox, int64_t kill_at);

bool ending_in_progress(const struct sandbox *sandbox);
void ending_advance(struct sandbox *sandbox);

/* Answers those who wait for an ending to finish. */
void ending_report_outcome(struct sandbox *sandbox);

/* retire.c: closing a login's descriptors, and freeing it. */

void listener_close(struct sandbox *sandbox, struct listener *listener);
void login_close_session(struct sandbox *sandbox, struct login *login);

/* Frees the login if it has neither a session nor a process left. */
void login_retire_if_over(struct sandbox *sandbox, struct login *login);

void login_retire(struct sandbox *sandbox, struct login *login);

/* children.c: the supervisor's own children and tracees. */

/* Deals with each that has stopped or ended. */
void children_collect(struct sandbox *sandbox);

/* report.c: the supervisor's account of its sandbox, for `list`, `status` and `top`. */

/* Fills a zeroed report with fresh figures. */
void report_fill(struct sandbox *sandbox, struct report *report, bool with_processes);

/* removable.c: letting go of a device that the host has unmounted. */

/* A login has brought its walls. */
MUST_CHECK int removable_watch(struct sandbox *sandbox);
void removable_check(struct sandbox *sandbox);
