/* Talking to a supervisor from outside. */
#pragma once

#include "lib/protocol/address.h"

/*
 * Returns a connected socket. err->errnum is ENOENT if no such sandbox runs, ECONNREFUSED if its
 * supervisor died and left the socket, and ETIMEDOUT if it accepts nobody. With deadline 0 it
 * never waits.
 */
MUST_CHECK int client_connect(const struct address *address, int64_t deadline, struct error *err);

/* Sends a request that carries no descriptors. */
MUST_CHECK int client_send(int socket, enum wire_type type, const void *data, size_t size,
			   int64_t deadline, struct error *err);

/* Each receives one kind of answer, or the supervisor's refusal. */
MUST_CHECK int client_expect_ok(int socket, int64_t deadline, struct error *err);
MUST_CHECK int client_expect_report(int socket, struct report *report, int64_t deadline,
				    struct error *err);
MUST_CHECK int client_expect_outcome(int socket, struct outcome *outcome, int64_t deadline,
				     struct error *err);

/* Ends a whole sandbox and waits until its supervisor has gone. None running is no error. */
MUST_CHECK int client_stop(const struct address *address, struct error *err);

/*
 * Clears what a dead supervisor left: its socket and, for logins, its processes. The caller holds
 * the lock, and has seen ECONNREFUSED since taking it. Returns the number of processes ended.
 */
MUST_CHECK int client_clear_dead(const struct address *address, const struct address_lock *lock,
				 struct error *err);
