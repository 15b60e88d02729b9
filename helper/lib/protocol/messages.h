/* The fields of each message in protocol.h. */
#pragma once

#include "lib/protocol/fields.h"
#include "lib/protocol/protocol.h"

extern const struct field terms_fields[];

/* Each has an empty list of fields if it carries nothing yet. */
const struct field *messages_fields(enum wire_type type);

/* The size of its structure. */
size_t messages_size(enum wire_type type);

static inline MUST_CHECK int messages_send(int socket, enum wire_type type, const void *data,
					   int64_t deadline)
{
	return fields_send(socket, type, messages_fields(type), data, deadline);
}
