/* max_processes and max_tasks: the count, and the room that is left. */
#pragma once

#include "supervisor/state/sandbox.h"

/* A fork that has not been answered. */
struct waiter {
	struct call call;
	struct login *login;
	int64_t since;
};

/* Brings the list of members up to date. */
void forks_sweep(struct sandbox *sandbox);

/* Sweeps, and sets right whatever depends on the count. */
void forks_settle(struct sandbox *sandbox);

/* The cap for this login, with the reserve if it may use that. SIZE_MAX if there is none. */
size_t forks_cap(const struct sandbox *sandbox, const struct login *login);
bool forks_have_room(const struct sandbox *sandbox, const struct login *login);

/* Whether a host may bring one more process into the login. */
bool forks_admit(struct sandbox *sandbox, const struct login *login);

/* True if a new login could not start a shell and a command without the reserve. */
bool forks_pressed(struct sandbox *sandbox);

/* After a poll: true if at least half of the room is free again, and the cores are not crowded. */
bool forks_have_eased(struct sandbox *sandbox);

/* So many forks or threads have been refused. */
void forks_note_refusals(struct sandbox *sandbox, int64_t count);

/* After a poll: tells the user when max_tasks has been reached. */
void forks_watch_tasks(struct sandbox *sandbox);

void forks_forget_listener(struct sandbox *sandbox, int listener);
