/*
 * The reader of named fields, with every message's table. The input is a message type and its data.
 * What is accepted must be written, read and written again without a change.
 */
#include <string.h>

#include "fuzz.h"
#include "lib/wire/protocol.h"

static struct message rewrite(enum wire_type type, struct message *message,
			      enum fields_reading reading)
{
	/* Of the exact size, so that AddressSanitizer sees a write past its end. */
	AUTO_FREE void *data = malloc(MAX(messages_size(type), 1));
	struct message again = { 0 };
	struct error err = { 0 };

	require(data);
	if (fields_decode(messages_fields(type), message, data, reading, &err) < 0)
		require(err.errnum == EPROTO || err.errnum == EOPNOTSUPP);
	else
		require(fields_encode(messages_fields(type), data, &again) == 0);
	return again;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct message given = { .fds = { 70, 71 }, .fd_count = size % 3 }, first, second;
	enum wire_type type;

	if (size == 0)
		return 0;
	type = data[0] % WIRE_TYPE_COUNT;
	given.data = (void *)(data + 1);
	given.size = size - 1;
	first = rewrite(type, &given, size % 2 ? FIELDS_TO_OBEY : FIELDS_TO_SHOW);
	if (!first.data)
		return 0;
	second = rewrite(type, &first, FIELDS_TO_OBEY);
	require(second.data && first.size == second.size &&
		memcmp(first.data, second.data, first.size) == 0);
	free(first.data);
	free(second.data);
	return 0;
}
