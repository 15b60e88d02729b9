/*
 * Typed, versioned messages with descriptors, over SOCK_SEQPACKET sockets. Every call has a
 * monotonic deadline; 0 means "do not wait". On failure each returns -1 with errno set:
 * ECONNRESET if the peer is gone, ETIMEDOUT, EPROTO if garbled, EPROTONOSUPPORT if the peer
 * speaks an unknown version.
 */
#pragma once

#include "lib/base/util.h"

#define MESSAGE_MAX_FDS 36

struct message {
	uint16_t type;
	void *data;
	size_t size; /* when receiving: the room in data before, the length after */
	int fds[MESSAGE_MAX_FDS];
	size_t fd_count;
	bool refuse_fds; /* when receiving: a message with descriptors is an error */
};

MUST_CHECK int message_send(int socket, const struct message *message, int64_t deadline);

/* Received descriptors are close-on-exec, above stdio, and the caller's to close. */
MUST_CHECK int message_receive(int socket, struct message *message, int64_t deadline);
void message_close_fds(struct message *message);

/* A message with no descriptors. */
MUST_CHECK int message_send_data(int socket, uint16_t type, const void *data, size_t size,
				 int64_t deadline);

/* A connected pair, close-on-exec and above stdio. */
MUST_CHECK int message_pair(int *one, int *other);
