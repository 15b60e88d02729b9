/* Talking to a supervisor from outside. */
#pragma once

#include "lib/protocol/address.h"

/*
 * Returns a connected socket. err->errnum is ENOENT if no such sandbox runs, ECONNREFUSED if its
 * supervisor died and left the socket, and ETIMEDOUT if it accepts nobody. With deadline 0 it
 * never waits.
 */
MUST_CHECK int client_connect(const struct address *address, int64_t deadline, struct error *err);

struct connection {
	int socket; /* -1 until the first request, unless the caller has connected */
	bool v1;    /* the supervisor is of the first release */
	/* The last request, in case it has to be put again in that release's form. */
	enum wire_type type;
	void *request;
};

#define CONNECTION_INIT ((struct connection){ .socket = -1 })
#define AUTO_DISCONNECT __attribute__((cleanup(client_disconnect)))

/* It can be used again, and then connects anew. */
void client_disconnect(struct connection *connection);

/* `request` is the structure that wire.h names for the type, or NULL if there is none. */
MUST_CHECK int client_send(struct connection *connection, const struct address *address,
			   enum wire_type type, const void *request, int64_t deadline,
			   struct error *err);

/*
 * Receives that type of answer, or the supervisor's refusal. With deadline 0, err->errnum is
 * EINPROGRESS if the request had to be sent again: wait on the new socket.
 */
MUST_CHECK int client_receive(struct connection *connection, const struct address *address,
			      enum wire_type type, void *answer, int64_t deadline,
			      struct error *err);

/* True if the error says that the supervisor has gone, or that there never was one. */
static inline bool client_found_none(const struct error *err)
{
	return err->errnum == ENOENT || err->errnum == ECONNREFUSED || err->errnum == ECONNRESET;
}

/* On a socket to a supervisor that the caller has started. */
MUST_CHECK int client_expect_ok(int socket, int64_t deadline, struct error *err);

/* Ends a whole sandbox and waits until its supervisor has gone. None running is no error. */
MUST_CHECK int client_stop(const struct address *address, struct error *err);
