/* Encoding and decoding named fields. The decoder reads what a confined user may have sent. */
#include "lib/wire/fields.h"

#include <string.h>

#include "lib/base/clock.h"

#define FLAG_ESSENTIAL 1

struct field_head {
	uint8_t flags, name_length;
	uint16_t length;
};

/* Steps through a record's fields. False after the last. */
static bool get_field(const struct field *record, uint32_t index, struct field *field)
{
	if (record->field_at)
		*field = record->field_at(index);
	else
		*field = record->fields ? record->fields[index] : (struct field){ 0 };
	return field->name;
}

static uint32_t *count_of(const struct field *list, const void *owner)
{
	return (void *)((char *)owner + list->count_offset);
}

static int64_t load(const struct field *field, const void *member)
{
	if (field->size == sizeof(int64_t))
		return *(const int64_t *)member;
	if (field->size == sizeof(uint8_t))
		return *(const uint8_t *)member;
	if (field->type == FIELD_SIGNED)
		return *(const int32_t *)member;
	return *(const uint32_t *)member;
}

/* After a failure nothing more is written, and the caller checks `errnum` at the end. */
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
	struct message *message = out->message;
	uint64_t used = 0;

	for (size_t i = 0; i < count && message->fd_count < MESSAGE_MAX_FDS; i++) {
		if (fds[i] < 0)
			continue;
		used |= (uint64_t)1 << i;
		message->fds[message->fd_count++] = fds[i];
	}
	if (used)
		put(out, &used, sizeof(used));
}

static void put_record(struct writer *out, const struct field *record, const char *owner);

/* Writes nothing for a default. `count` is the length of an array. */
static void put_value(struct writer *out, const struct field *field, const void *member,
		      size_t count)
{
	int64_t number;

	switch (field->type) {
	case FIELD_SIGNED:
	case FIELD_UNSIGNED:
	case FIELD_BOOLEAN:
		number = load(field, member);
		return put(out, &number, number == field->initial ? 0 : sizeof(number));
	case FIELD_SECONDS:
		number = clock_seconds(load(field, member));
		return put(out, &number,
			   number == clock_seconds(field->initial) ? 0 : sizeof(number));
	case FIELD_FRACTION:
		number = load(field, member) / MSEC;
		return put(out, &number,
			   clock_has_fraction(load(field, member)) ? sizeof(number) : 0);
	case FIELD_TEXT:
		return put(out, member, strnlen(member, field->size - 1));
	case FIELD_BYTES:
		return put(out, member, without_zeros(member, field->size));
	case FIELD_ARRAY:
		return put(out, member, count * field->size);
	case FIELD_FDS:
		return put_fds(out, member, field->size / sizeof(int));
	case FIELD_RECORD:
		return put_record(out, field, member);
	}
}

static bool is_repeated(const struct field *field)
{
	return field->room && field->type != FIELD_ARRAY;
}

static void put_field(struct writer *out, const struct field *field, const void *member,
		      size_t count)
{
	struct field_head head = { field->essential ? FLAG_ESSENTIAL : 0, strlen(field->name), 0 };
	struct message *message = out->message;
	size_t start = message->size, value;

	put(out, &head, sizeof(head));
	put(out, field->name, head.name_length);
	value = message->size;
	put_value(out, field, member, count);
	if (message->size - value > UINT16_MAX)
		out->errnum = EMSGSIZE;
	head.length = message->size - value;
	if (out->errnum || (head.length == 0 && !is_repeated(field)))
		message->size = start;
	else
		memcpy((char *)message->data + start, &head, sizeof(head));
}

static void put_record(struct writer *out, const struct field *record, const char *owner)
{
	struct field field;

	for (uint32_t i = 0; get_field(record, i, &field); i++) {
		size_t count = field.room ? MIN(*count_of(&field, owner), field.room) : 1;

		for (size_t item = 0; item < (is_repeated(&field) ? count : 1); item++)
			put_field(out, &field, owner + field.offset + item * field.size, count);
	}
}

int fields_encode(const struct field *fields, const void *data, struct message *message)
{
	struct writer out = { message, 0 };

	message->size = message->fd_count = 0;
	message->data = malloc(FIELDS_MAX_SIZE);
	if (!message->data)
		return -1;
	put_record(&out, &(struct field){ .fields = fields }, data);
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

struct span {
	const char *bytes;
	size_t size;
};

struct reader {
	enum fields_reading reading;
	/* The descriptors are put in their places only when all else has been read. */
	int *fds;
	uint64_t fds_used;
	char unknown[UINT8_MAX + 1]; /* the essential field that stopped the reading */
};

/* False if the member cannot hold the number. */
static bool set_number(const struct field *field, void *member, int64_t number)
{
	if (field->type == FIELD_BOOLEAN && number != 0 && number != 1)
		return false;
	if (field->size == sizeof(int64_t))
		*(int64_t *)member = number;
	else if (field->size == sizeof(uint8_t))
		*(uint8_t *)member = (uint8_t)number;
	else
		*(uint32_t *)member = (uint32_t)number;
	return load(field, member) == number;
}

/* The seconds and the fraction of one duration may come in either order. */
static bool set_duration(const struct field *field, int64_t *member, int64_t number)
{
	if (field->type == FIELD_FRACTION)
		return number > 0 && !__builtin_mul_overflow(number, MSEC, member);
	if (number != clock_seconds(*member))
		*member = number < 0 ? number : clock_after(0, number);
	return true;
}

/* Gives a member its default. A list is emptied by its count alone, as its items can be large. */
static void reset(const struct field *field, char *member)
{
	struct field inner;

	if (field->type <= FIELD_BOOLEAN)
		set_number(field, member, field->initial);
	else if (field->type != FIELD_RECORD)
		memset(member, field->type == FIELD_FDS ? -1 : 0, field->size);
	for (uint32_t i = 0; get_field(field, i, &inner); i++) {
		if (inner.room)
			*count_of(&inner, member) = 0;
		else
			reset(&inner, member + inner.offset);
	}
}

static bool take(struct span *from, size_t size, struct span *part)
{
	if (size > from->size)
		return false;
	*part = (struct span){ from->bytes, size };
	*from = (struct span){ from->bytes + size, from->size - size };
	return true;
}

static bool find(const struct field *record, const char *name, struct field *field)
{
	for (uint32_t i = 0; get_field(record, i, field); i++)
		if (strcmp(field->name, name) == 0)
			return true;
	return false;
}

static bool read_fields(struct reader *in, const struct field *record, char *owner,
			struct span rest);

static bool read_value(struct reader *in, const struct field *field, char *member,
		       struct span value)
{
	int64_t number = 0;

	if (value.size == sizeof(number))
		memcpy(&number, value.bytes, sizeof(number));
	if (field->type == FIELD_SECONDS || field->type == FIELD_FRACTION)
		return value.size == sizeof(number) &&
		       set_duration(field, (int64_t *)(void *)member, number);
	/* A record that is not in a list has its defaults already. If it is sent twice, both count.
	 */
	if (field->type != FIELD_RECORD || field->room)
		reset(field, member);
	if (value.size == 0)
		return true;
	if (field->type <= FIELD_BOOLEAN)
		return value.size == sizeof(number) && set_number(field, member, number);
	if (field->type == FIELD_FDS) {
		in->fds = (int *)(void *)member;
		in->fds_used = (uint64_t)number;
		return value.size == sizeof(number) &&
		       in->fds_used >> field->size / sizeof(int) == 0;
	}
	if (field->type == FIELD_RECORD)
		return read_fields(in, field, member, value);
	if (value.size > field->size - (field->type == FIELD_TEXT))
		return false;
	memcpy(member, value.bytes, value.size);
	return true;
}

static bool read_field(struct reader *in, const struct field *field, char *owner, struct span value)
{
	char *member = owner + field->offset;
	uint32_t *count;

	if (!field->room)
		return read_value(in, field, member, value);
	count = count_of(field, owner);
	if (field->type != FIELD_ARRAY)
		return *count < field->room &&
		       read_value(in, field, member + (*count)++ * field->size, value);
	if (value.size % field->size || value.size / field->size > field->room)
		return false;
	*count = (uint32_t)(value.size / field->size);
	memcpy(member, value.bytes, value.size);
	return true;
}

/* The depth of the recursion is that of our own tables, whatever the message holds. */
static bool read_fields(struct reader *in, const struct field *record, char *owner,
			struct span rest)
{
	while (rest.size > 0) {
		char name[sizeof(in->unknown)];
		struct span part, value;
		struct field_head head;
		struct field field;

		if (!take(&rest, sizeof(head), &part))
			return false;
		memcpy(&head, part.bytes, sizeof(head));
		if (head.name_length == 0 || !take(&rest, head.name_length, &part) ||
		    !take(&rest, head.length, &value))
			return false;
		memcpy(name, part.bytes, part.size);
		name[part.size] = '\0';
		if (find(record, name, &field)) {
			if (!read_field(in, &field, owner, value))
				return false;
		} else if (head.flags & FLAG_ESSENTIAL && in->reading == FIELDS_TO_OBEY) {
			memcpy(in->unknown, name, part.size + 1);
			return false;
		}
	}
	return true;
}

int fields_decode(const struct field *fields, struct message *message, void *out,
		  enum fields_reading reading, struct error *err)
{
	const struct field whole = { .type = FIELD_RECORD, .fields = fields };
	struct reader in = { .reading = reading };
	size_t next = 0;

	reset(&whole, out);
	if (!read_fields(&in, &whole, out, (struct span){ message->data, message->size }) ||
	    (in.fds_used && (size_t)__builtin_popcountll(in.fds_used) != message->fd_count)) {
		error_format(err, 0, "%s", in.unknown[0] ? in.unknown : "the message is garbled");
		err->errnum = in.unknown[0] ? EOPNOTSUPP : EPROTO;
		return -1;
	}
	for (int *fd = in.fds; in.fds_used; in.fds_used >>= 1, fd++)
		if (in.fds_used & 1)
			*fd = take_fd(&message->fds[next++]);
	return 0;
}

int fields_expect(int socket, enum wire_type type, const struct field *fields, void *out,
		  enum fields_reading reading, const char *peer, int64_t deadline,
		  struct error *err)
{
	AUTO_FREE void *bytes = malloc(FIELDS_MAX_SIZE);
	struct message message = { .data = bytes,
				   .size = FIELDS_MAX_SIZE,
				   .refuse_fds = reading == FIELDS_TO_SHOW };
	int result;

	if (!bytes)
		return fail_errno(err, "cannot read the answer of %s", peer);
	if (wire_expect(socket, type, &message, peer, deadline, err) < 0)
		return -1;
	result = fields_decode(fields, &message, out, reading, err);
	message_close_fds(&message);
	if (result == 0)
		return 0;
	if (err->errnum == EOPNOTSUPP)
		return fail(
			err,
			"%s is newer than this program, which does not know %s; " WIRE_UPGRADE_HINT,
			peer, err->text);
	return fail(err, "%s's answer is garbled", peer);
}
