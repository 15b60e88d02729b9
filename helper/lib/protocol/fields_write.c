/* From a structure to named fields. */
#include "lib/protocol/fields_layout.h"

/* After a failure nothing more is written, and `errnum` is asked at the end. */
struct writer {
	struct message *message;
	int errnum;
};

static void put(struct writer *out, const void *data, size_t size)
{
	struct message *message = out->message;

	if (size > FIELDS_MAX_SIZE - message->size)
		out->errnum = EMSGSIZE;
	if (out->errnum || size == 0)
		return;
	memcpy((char *)message->data + message->size, data, size);
	message->size += size;
}

static size_t without_zeros(const char *bytes, size_t size)
{
	while (size > 0 && bytes[size - 1] == 0)
		size--;
	return size;
}

/* The value is a mask of the places in use. */
static void put_fds(struct writer *out, const int *fds, size_t count)
{
	uint64_t used = 0;

	for (size_t i = 0; i < count; i++)
		used |= (uint64_t)(fds[i] >= 0) << i;
	wire_pack_fds(out->message, fds, count);
	if (used)
		put(out, &used, sizeof(used));
}

static void put_record(struct writer *out, const struct field *fields, const char *owner);
static void put_field(struct writer *out, const struct field *field, const char *owner,
		      size_t index);

/* Writes nothing for a default. */
static void put_value(struct writer *out, const struct field *field, const char *owner,
		      size_t index)
{
	const void *member = owner + field->offset + index * field->size;
	int64_t number;

	switch (field->type) {
	case FIELD_SIGNED:
	case FIELD_UNSIGNED:
	case FIELD_BOOLEAN:
		number = field_load(field, member);
		return put(out, &number, number == field->initial ? 0 : sizeof(number));
	case FIELD_TEXT:
		return put(out, member, strnlen(member, field->size - 1));
	case FIELD_BYTES:
		return put(out, member, without_zeros(member, field->size));
	case FIELD_ARRAY:
		return put(out, member, MIN(*field_count(field, owner), field->room) * field->size);
	case FIELD_FDS:
		return put_fds(out, member, field->size / sizeof(int));
	case FIELD_RECORD:
		return put_record(out, field->fields, member);
	case FIELD_SETTINGS:
	case FIELD_DIGESTS:
		for (enum setting_id id = 0; id < SET_COUNT; id++) {
			struct field entry = field_of_setting(field, id);

			put_field(out, &entry, member, 0);
		}
	}
}

static bool is_repeated(const struct field *field)
{
	return field->room && field->type != FIELD_ARRAY;
}

static void put_field(struct writer *out, const struct field *field, const char *owner,
		      size_t index)
{
	struct field_head head = { field->essential ? FLAG_ESSENTIAL : 0, strlen(field->name), 0 };
	struct message *message = out->message;
	size_t start = message->size, value;

	put(out, &head, sizeof(head));
	put(out, field->name, head.name_length);
	value = message->size;
	put_value(out, field, owner, index);
	if (message->size - value > UINT16_MAX)
		out->errnum = EMSGSIZE;
	head.length = message->size - value;
	if (out->errnum || (head.length == 0 && !is_repeated(field)))
		message->size = start;
	else
		memcpy((char *)message->data + start, &head, sizeof(head));
}

static void put_record(struct writer *out, const struct field *fields, const char *owner)
{
	for (const struct field *field = fields; field->name; field++) {
		size_t count =
			is_repeated(field) ? MIN(*field_count(field, owner), field->room) : 1;

		for (size_t i = 0; i < count; i++)
			put_field(out, field, owner, i);
	}
}

int fields_encode(const struct field *fields, const void *data, struct message *message)
{
	struct writer out = { message, 0 };

	message->size = message->fd_count = 0;
	message->data = malloc(FIELDS_MAX_SIZE);
	if (!message->data)
		return -1;
	put_record(&out, fields, data);
	if (!out.errnum)
		return 0;
	free(take_ptr(message->data));
	errno = out.errnum;
	return -1;
}

int fields_send(int socket, enum wire_type type, const struct field *fields, const void *data,
		int64_t deadline)
{
	struct message message = { .type = type };
	AUTO_FREE void *bytes = NULL;

	if (fields_encode(fields, data, &message) < 0)
		return -1;
	bytes = message.data;
	return message_send(socket, &message, deadline);
}
