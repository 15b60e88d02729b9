/* Replies that may be errors. */
#include "lib/wire/wire.h"

#include <string.h>

int wire_send_error(int socket, const struct error *err, int64_t deadline)
{
	struct error clean = { .errnum = err->errnum };

	/* Whatever follows the text in the buffer is none of the peer's business. */
	memcpy(clean.text, err->text, strnlen(err->text, sizeof(err->text) - 1));
	return message_send_data(socket, WIRE_ERROR, &clean, sizeof(clean), deadline);
}

static int fail_receiving(const char *peer, int errnum, struct error *err)
{
	if (errnum == ETIMEDOUT)
		error_format(err, 0, "%s did not answer in time", peer);
	else if (errnum == ECONNRESET)
		error_format(err, 0, "%s ended without answering", peer);
	else if (errnum == EPROTONOSUPPORT)
		error_format(err, 0, "%s belongs to another version of sandlock", peer);
	else
		error_format(err, errnum, "cannot read the answer of %s", peer);
	err->errnum = errnum;
	return -1;
}

int wire_expect(int socket, enum wire_type type, struct message *message, const char *peer,
		int64_t deadline, struct error *err)
{
	struct message got = { .size = MAX(message->size, sizeof(*err)),
			       .refuse_fds = message->refuse_fds };
	/* Room for either answer. */
	AUTO_FREE void *buffer = got.data = malloc(got.size);

	if (!buffer || message_receive(socket, &got, deadline) < 0)
		return fail_receiving(peer, errno, err);
	if (got.type == type && got.size <= message->size) {
		if (got.size > 0)
			memcpy(message->data, buffer, got.size);
		got.data = message->data;
		*message = got;
		return 0;
	}
	message_close_fds(&got);
	if (got.type != WIRE_ERROR || got.size != sizeof(*err))
		return fail_receiving(peer, EPROTO, err);
	memcpy(err, buffer, sizeof(*err));
	err->text[sizeof(err->text) - 1] = '\0';
	return -1;
}
