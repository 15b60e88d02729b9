/* Talking to a supervisor from outside. */
#pragma once

#include "lib/wire/address.h"

/*
 * Returns a connected socket. err->errnum is ENOENT if no such sandbox runs, ECONNREFUSED if its
 * supervisor died and left the socket, and ETIMEDOUT if it accepts nobody. With deadline 0 it
 * never waits.
 */
MUST_CHECK int client_connect(const struct address *address, int64_t deadline, struct error *err);

/* `request` is the structure that wire.h names for the type, or NULL if there is none. */
MUST_CHECK int client_send(int socket, enum wire_type type, const void *request, int64_t deadline,
			   struct error *err);

/*
 * Receives that type of answer, or the supervisor's refusal. err->errnum is EPROTONOSUPPORT if the
 * two cannot understand each other at all.
 */
MUST_CHECK int client_receive(int socket, enum wire_type type, void *answer, int64_t deadline,
			      struct error *err);

/* The type of the answer to a request. */
enum wire_type client_answer_type(enum wire_type request);

/* Sends a request and receives its answer. */
MUST_CHECK int client_call(int socket, enum wire_type type, const void *request, void *answer,
			   int64_t deadline, struct error *err);

/* True if the error says that the supervisor has gone, or that there never was one. */
static inline bool client_found_none(const struct error *err)
{
	return err->errnum == ENOENT || err->errnum == ECONNREFUSED || err->errnum == ECONNRESET;
}

/* Ends a whole sandbox and waits until its supervisor has gone. None running is no error. */
MUST_CHECK int client_stop(const struct address *address, struct error *err);
