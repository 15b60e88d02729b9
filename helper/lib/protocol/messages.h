/* The fields of each message in protocol.h. */
#pragma once

#include "lib/protocol/fields.h"
#include "lib/protocol/protocol.h"

extern const struct field terms_fields[], lacks_fields[];

/* NULL if it carries nothing yet. */
const struct field *messages_fields(enum wire_type type);

/* The size of its structure. */
size_t messages_size(enum wire_type type);

static inline MUST_CHECK int messages_send(int socket, enum wire_type type, const void *data,
					   int64_t deadline)
{
	return fields_send(socket, type, messages_fields(type), data, deadline);
}

/* For a message whose type the caller has checked. */
static inline MUST_CHECK int messages_decode(struct message *message, void *out,
					     enum fields_reading reading, struct error *err)
{
	return fields_decode(messages_fields(message->type), message, out, reading, err);
}
