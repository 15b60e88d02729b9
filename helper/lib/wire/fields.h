/*
 * Structures as named fields, so that programs of different releases understand each other.
 *
 * A field is a byte of flags, a byte and two bytes that give the lengths of its name and its value,
 * the name and the value. One that has its default is left out, and a list is one field repeated.
 * A reader skips what it does not know, unless the field is marked essential. So a field can be
 * added at any time; a name is never given another meaning.
 */
#pragma once

#include <stddef.h>

#include "lib/wire/wire.h"

enum field_type {
	FIELD_SIGNED,
	FIELD_UNSIGNED,
	FIELD_SECONDS,	/* a duration in nanoseconds, sent as seconds, rounded up */
	FIELD_FRACTION, /* the same member again, sent as milliseconds unless it is whole seconds */
	FIELD_BOOLEAN,
	FIELD_TEXT,
	FIELD_BYTES,  /* zero beyond what was sent */
	FIELD_ARRAY,  /* a list of plain items, sent as one value */
	FIELD_FDS,    /* an array of descriptors with -1 in its gaps; at most one in a message */
	FIELD_RECORD, /* a structure with fields of its own */
};

/* An array of these, ended by one with no name, describes a structure. NULL describes an empty one.
 */
struct field {
	const char *name;
	enum field_type type;
	uint32_t offset, size;	     /* of the member; of a list, the size of one item */
	uint32_t room, count_offset; /* of a list, whose length is a uint32_t member */
	/* Ignoring it would do harm, so a reader that does not know it refuses the message. */
	bool essential;
	/* A record has an array of fields, or a function that gives that array's items. */
	const struct field *fields;
	struct field (*field_at)(uint32_t index);
	int64_t initial; /* of a number */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a member's name cannot stand in brackets. */
#define FIELD_SIZE(owner, member) sizeof(((struct owner *)0)->member)
#define FIELD(owner, member, kind)                                                                 \
	.name = #member, .type = (kind), .offset = offsetof(struct owner, member),                 \
	.size = FIELD_SIZE(owner, member)
#define FIELD_LIST(owner, member, count, kind)                                                     \
	.name = #member, .type = (kind), .offset = offsetof(struct owner, member),                 \
	.size = FIELD_SIZE(owner, member[0]),                                                      \
	.room = FIELD_SIZE(owner, member) / FIELD_SIZE(owner, member[0]),                          \
	.count_offset = offsetof(struct owner, count) +                                            \
			0 * sizeof(char[FIELD_SIZE(owner, count) == sizeof(uint32_t) ? 1 : -1])
/* NOLINTEND(bugprone-macro-parentheses) */

/* The largest message. It fits the default buffer of a socket. */
#define FIELDS_MAX_SIZE ((size_t)(128 * KIB))

enum fields_reading {
	FIELDS_TO_SHOW, /* nothing is essential to one who only displays it */
	FIELDS_TO_OBEY,
};

/* Fills in the message's data, which the caller frees, and its descriptors. -1 with errno set. */
MUST_CHECK int fields_encode(const struct field *fields, const void *data, struct message *message);

/*
 * Trusts nothing in the message. Texts end with NUL and lists are within their room. On success
 * `out` owns the descriptors that it names; any others stay in the message. err->errnum is
 * EOPNOTSUPP for an essential field that is not known, whose name is then the whole of err->text.
 */
MUST_CHECK int fields_decode(const struct field *fields, struct message *message, void *out,
			     enum fields_reading reading, struct error *err);

MUST_CHECK int fields_send(int socket, enum wire_type type, const struct field *fields,
			   const void *data, int64_t deadline);

/* As wire_expect(). */
MUST_CHECK int fields_expect(int socket, enum wire_type type, const struct field *fields, void *out,
			     enum fields_reading reading, const char *peer, int64_t deadline,
			     struct error *err);
