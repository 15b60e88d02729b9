/* Starting a supervisor. */
#pragma once

#include "lib/wire/address.h"

/*
 * The command of a run. It is forked from the process that then executes the supervisor, because
 * under Yama only an ancestor may inspect a process. `start` runs in that child, in the caller's
 * session and with its descriptors.
 */
struct first_child {
	void (*start)(void *argument); /* never returns */
	void *argument;
};

/* A supervisor that is setting itself up. The caller is free to do other work meanwhile. */
struct starting_supervisor {
	pid_t pid;
	int socket;
};

/*
 * `lock` is held for the address, or is NULL for a supervisor that nobody else will be able to
 * reach. `child` is NULL for a login.
 */
MUST_CHECK int supervisor_start(struct starting_supervisor *starting, const struct spec *spec,
				const struct address *address, const struct address_lock *lock,
				const struct first_child *child, struct error *err);

/* Returns a socket connected to it. If it did not come up, nothing of it is left. */
MUST_CHECK int supervisor_await(struct starting_supervisor *starting, const struct address *address,
				const struct address_lock *lock, int64_t deadline,
				struct error *err);
