/* Who is in the sandbox. Processes are found by their tag, and held by pidfd. */
#pragma once

#include "supervisor/state/sandbox.h"

MUST_CHECK int members_setup(struct sandbox *sandbox);

/* Takes in a process that is known to belong to the login. NULL if it is gone, or the carrier. */
struct member *member_adopt(struct sandbox *sandbox, struct login *login, pid_t pid);

/* The process of the thread that made a trapped call. */
struct member *member_of_thread(struct sandbox *sandbox, struct login *login, pid_t tid);

/* The pid that the kernel gave out last, or -1 if it will not say. */
pid_t members_last_pid(const struct sandbox *sandbox);

/*
 * Looks for new members with pids in (from, to]; everywhere, if from is negative or above to.
 * None is older than `since`, if that is given. In a cgroup it reads that list instead. Returns how
 * many processes could not be read just now.
 */
size_t members_discover(struct sandbox *sandbox, pid_t from, pid_t to, const struct moment *since);

/* Drops those that have exited. A zombie is no member. */
void members_collect_dead(struct sandbox *sandbox);
void members_drop_login(struct sandbox *sandbox, const struct login *login);
