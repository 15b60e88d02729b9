/* Reading a file of records. It is not mapped: one that is cut short must not kill the host. */
#include "lib/policy/records.h"

#include <sys/stat.h>

void put_number(FILE *out, int64_t number)
{
	(void)fwrite(&number, sizeof(number), 1, out);
}

void put_string(FILE *out, const char *text)
{
	(void)fputs(text ? text : "", out);
	(void)fputc('\0', out);
}

void get_bytes(struct reader *in, void *out, size_t size)
{
	in->bad |= in->left < size;
	if (in->bad)
		return;
	memcpy(out, in->next, size);
	in->next += size;
	in->left -= size;
}

int64_t get_number(struct reader *in, int64_t min, int64_t max)
{
	int64_t number = 0;

	get_bytes(in, &number, sizeof(number));
	in->bad |= number < min || number > max;
	return in->bad ? 0 : number;
}

int64_t get_any_number(struct reader *in)
{
	return get_number(in, INT64_MIN, INT64_MAX);
}

const char *get_text(struct reader *in)
{
	const char *text = in->next, *end = in->bad ? NULL : memchr(text, '\0', in->left);

	in->bad |= !end;
	if (!end)
		return "";
	in->next = end + 1;
	in->left -= (size_t)(end + 1 - text);
	return text;
}

static uint64_t stir(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
	return hash ^ hash >> 29;
}

/* It finds accidents. Only root can write the file. */
uint64_t records_hash(uint64_t seed, const void *data, size_t size)
{
	uint64_t hash = stir(seed, ~(uint64_t)size);

	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)data + done, MIN(sizeof(word), size - done));
		hash = stir(hash, word);
	}
	return stir(hash, 0);
}

static bool read_at(struct records *records, void *out, uint64_t offset, uint64_t size)
{
	records->damaged |= offset > records->size || size > records->size - offset;
	if (!records->damaged && size > 0 &&
	    TEMP_FAILURE_RETRY(pread(records->fd, out, size, (off_t)offset)) != (ssize_t)size)
		records->damaged = true;
	return !records->damaged;
}

void records_open(struct records *records, int fd)
{
	struct records_header *header = &records->header;
	struct stat status;

	records->fd = fd;
	records->size = fd >= 0 && fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
	records->damaged = records->size > RECORDS_MAX_SIZE;
	if (!read_at(records, header, 0, sizeof(*header)) || header->magic != RECORDS_MAGIC ||
	    header->slot_count == 0 || header->slot_count > records->size)
		records->damaged = true;
}

static void *read_piece(struct records *records, struct records_piece piece, uint64_t seed,
			struct reader *in)
{
	AUTO_FREE char *data = piece.size <= records->size ? malloc(piece.size + 1) : NULL;

	*in = (struct reader){ .next = "" };
	if (!data || !read_at(records, data, piece.offset, piece.size) ||
	    records_hash(seed, data, piece.size) != piece.sum) {
		records->damaged = true;
		return NULL;
	}
	*in = (struct reader){ data, piece.size, false };
	return take_ptr(data);
}

void *records_find(struct records *records, char kind, const char *name, struct reader *in)
{
	const struct records_header *header = &records->header;
	uint64_t hash = records_key_hash(header->seed, kind, name), slot;
	struct records_piece piece = { 0 };
	AUTO_FREE void *keys = NULL;
	struct reader list;

	*in = (struct reader){ .next = "" };
	if (records->damaged)
		return NULL;
	slot = hash % header->slot_count;
	if (!read_at(records, &piece, sizeof(*header) + slot * sizeof(piece), sizeof(piece)))
		return NULL;
	keys = read_piece(records, piece, records_slot_seed(header, slot), &list);
	while (keys && list.left && !list.bad) {
		const char *key = get_text(&list);

		get_bytes(&list, &piece, sizeof(piece));
		if (!list.bad && key[0] == kind && strcmp(key + 1, name) == 0)
			return read_piece(records, piece, hash, in);
	}
	records->damaged |= list.bad;
	return NULL;
}
