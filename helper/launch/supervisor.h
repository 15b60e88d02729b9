/* Starting a supervisor, and the other programs that serve a sandbox. */
#pragma once

#include "lib/enter/ticket.h"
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

/* broker.c: starting a login's broker, for account_tools. */

/* Does nothing unless the setting is in use. The ticket's session is open. */
MUST_CHECK int broker_start(const struct spec *spec, const char *service, struct ticket *ticket,
			    int64_t deadline, struct error *err);

/* deputy.c: starting the deputy of a confined manager. */

/* True if some `managers` in the compiled policy names the account. That grants it nothing yet. */
bool deputy_is_needed(int compiled_policy, const struct account *account);

/* One serves all logins of a sandbox, so unless that `is_new`, it may be running already. */
MUST_CHECK int deputy_start(const struct address *logins, const struct address_lock *lock,
			    pid_t supervisor, bool is_new, struct error *err);
