/*
 * A file of records that are found by key: a header, a hash table, and the data. Each piece has a
 * checksum of its own, so a reader pays only for what it looks up, and trusts nothing else.
 */
#pragma once

#include <string.h>

#include "lib/base/error.h"

/*
 * A record holds numbers of 64 bits and strings that end with NUL. A failed write shows in
 * ferror(), which is asked once at the end. NULL is written as "".
 */
void put_number(FILE *out, int64_t number);
void put_string(FILE *out, const char *text);

/* After the first bad field, every read gives a harmless value, and `bad` is asked at the end. */
struct reader {
	const char *next;
	size_t left;
	bool bad;
};

void get_bytes(struct reader *in, void *out, size_t size);
int64_t get_number(struct reader *in, int64_t min, int64_t max);
int64_t get_any_number(struct reader *in);
/* The string where it lies in the record. */
const char *get_text(struct reader *in);

#define RECORDS_MAGIC ((uint64_t)0x3179636c6f706c73) /* "slpolcy1" */
#define RECORDS_MAX_SIZE ((size_t)GIB)

struct records_header {
	uint64_t magic;
	uint64_t seed; /* the time of making. It is in every checksum, so no older piece passes */
	uint64_t slot_count;
};

/* A slot of the table is one of these. It leads to keys, each followed by another. */
struct records_piece {
	uint64_t offset, size, sum;
};

uint64_t records_hash(uint64_t seed, const void *data, size_t size);

/* A key is a letter for the kind of record, and a name. */
static inline uint64_t records_key_hash(uint64_t seed, char kind, const char *name)
{
	return records_hash(seed + (unsigned char)kind, name, strlen(name));
}

static inline uint64_t records_slot_seed(const struct records_header *header, uint64_t slot)
{
	return records_hash(header->seed, &header->slot_count, sizeof(header->slot_count)) + slot;
}

struct records {
	int fd;
	size_t size;
	struct records_header header;
	bool damaged; /* once it is set, nothing is found */
};

/* Takes over the descriptor, which may be -1. The caller closes records->fd. */
void records_open(struct records *records, int fd);

/* Points `in` at the record, which is empty if there is none. The caller frees what is returned. */
void *records_find(struct records *records, char kind, const char *name, struct reader *in);
