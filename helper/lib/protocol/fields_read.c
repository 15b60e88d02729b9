/* From named fields to a structure. This is a trust boundary: a confined user may have sent them.
 */
#include "lib/protocol/fields_layout.h"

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
static bool store(const struct field *field, void *member, int64_t number)
{
	if (field->type == FIELD_BOOLEAN && number != 0 && number != 1)
		return false;
	if (field->size == sizeof(int64_t))
		*(int64_t *)member = number;
	else if (field->size == sizeof(uint8_t))
		*(uint8_t *)member = (uint8_t)number;
	else
		*(uint32_t *)member = (uint32_t)number;
	return field_load(field, member) == number;
}

static void reset_record(const struct field *fields, char *owner);

static void reset(const struct field *field, char *member)
{
	if (field->type <= FIELD_BOOLEAN) {
		store(field, member, field->initial);
	} else if (field->type == FIELD_RECORD) {
		reset_record(field->fields, member);
	} else if (field->type == FIELD_SETTINGS) {
		for (enum setting_id id = 0; id < SET_COUNT; id++)
			((int64_t *)(void *)member)[id] = field_of_setting(field, id).initial;
	} else {
		memset(member, field->type == FIELD_FDS ? -1 : 0, field->size);
	}
}

/* The room in a list is most of a structure, and is left untouched. */
static void reset_record(const struct field *fields, char *owner)
{
	for (const struct field *field = fields; field->name; field++) {
		if (field->room)
			*field_count(field, owner) = 0;
		else
			reset(field, owner + field->offset);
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

/* The field of that name within a record or an array of settings; its name is NULL if none is. */
static struct field find(const struct field *parent, const char *name)
{
	const struct field *field = parent->fields;
	enum setting_id id;

	if (parent->type != FIELD_RECORD) {
		id = setting_find(name);
		return id < SET_COUNT ? field_of_setting(parent, id) : (struct field){ 0 };
	}
	while (field->name && strcmp(field->name, name) != 0)
		field++;
	return *field;
}

static bool read_fields(struct reader *in, const struct field *parent, char *owner,
			struct span rest);

static bool read_value(struct reader *in, const struct field *field, char *member,
		       struct span value)
{
	int64_t number = 0;

	reset(field, member);
	if (value.size == 0)
		return true;
	if (value.size == sizeof(number))
		memcpy(&number, value.bytes, sizeof(number));
	if (field->type <= FIELD_BOOLEAN)
		return value.size == sizeof(number) && store(field, member, number);
	if (field->type == FIELD_FDS) {
		in->fds = (int *)(void *)member;
		in->fds_used = (uint64_t)number;
		return value.size == sizeof(number) &&
		       in->fds_used >> field->size / sizeof(int) == 0;
	}
	if (field->type != FIELD_TEXT && field->type != FIELD_BYTES)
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
	count = field_count(field, owner);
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
static bool read_fields(struct reader *in, const struct field *parent, char *owner,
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
		field = find(parent, name);
		if (field.name && !read_field(in, &field, owner, value))
			return false;
		if (!field.name && head.flags & FLAG_ESSENTIAL && in->reading == FIELDS_TO_OBEY) {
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

	reset_record(fields, out);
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
