/* Making a file of records. */
#include "compiler/records_write.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"

struct record_part {
	char *key;
	size_t order, start, end;
	uint64_t hash, slot;
	struct records_piece piece; /* of the whole record, in its first part */
};

int records_start(struct records_writer *writer, struct error *err)
{
	*writer = (struct records_writer){ 0 };
	writer->out = open_memstream(&writer->data, &writer->size);
	return writer->out ? 0 : fail_memory(err);
}

FILE *records_begin(struct records_writer *writer, char kind, const char *name)
{
	struct record_part part = { .order = writer->count };

	if (fflush(writer->out) != 0 || !ARRAY_GROW(writer->parts, writer->count) ||
	    asprintf(&part.key, "%c%s", kind, name) < 0) {
		writer->failed = true;
		return writer->out;
	}
	part.start = writer->size;
	writer->parts[writer->count++] = part;
	return writer->out;
}

static int compare_parts(const void *one, const void *other)
{
	const struct record_part *a = one, *b = other;
	int by_key = a->slot == b->slot ? strcmp(a->key, b->key) : a->slot < b->slot ? -1 : 1;

	return by_key ? by_key : (a->order > b->order) - (a->order < b->order);
}

struct image {
	char *data;
	size_t size;
};

static void append(struct image *image, const void *data, size_t size)
{
	memcpy(image->data + image->size, data, size);
	image->size += size;
}

static struct records_piece piece_since(const struct image *image, size_t start, uint64_t seed)
{
	return (struct records_piece){ start, image->size - start,
				       records_hash(seed, image->data + start,
						    image->size - start) };
}

/* Writes the records of one slot, and then the list of them. */
static struct records_piece write_slot(struct image *image, const char *data,
				       struct record_part *parts, size_t count, uint64_t seed)
{
	size_t start;

	for (size_t first = 0, i = 0; first < count; first = i) {
		start = image->size;
		for (; i < count && strcmp(parts[i].key, parts[first].key) == 0; i++)
			append(image, data + parts[i].start, parts[i].end - parts[i].start);
		parts[first].piece = piece_since(image, start, parts[first].hash);
	}
	start = image->size;
	for (size_t i = 0; i < count; i++) {
		if (parts[i].piece.offset) {
			append(image, parts[i].key, strlen(parts[i].key) + 1);
			append(image, &parts[i].piece, sizeof(parts[i].piece));
		}
	}
	return piece_since(image, start, seed);
}

static int lay_out(struct records_writer *writer, struct image *image, struct error *err)
{
	struct records_header header = { RECORDS_MAGIC, (uint64_t)clock_read(CLOCK_REALTIME),
					 writer->count / 2 + 1 };
	size_t table = sizeof(header) + header.slot_count * sizeof(struct records_piece),
	       room = table + writer->size;
	struct record_part *parts = writer->parts;

	for (size_t i = 0; i < writer->count; i++) {
		parts[i].end = i + 1 < writer->count ? parts[i + 1].start : writer->size;
		parts[i].hash = records_key_hash(header.seed, parts[i].key[0], parts[i].key + 1);
		parts[i].slot = parts[i].hash % header.slot_count;
		room += strlen(parts[i].key) + 1 + sizeof(struct records_piece);
	}
	if (room > RECORDS_MAX_SIZE)
		return fail(err, "the policy is too large: compiled, it would take over 1 GiB");
	image->data = malloc(room);
	if (!image->data)
		return fail_memory(err);
	append(image, &header, sizeof(header));
	image->size = table;
	if (writer->count)
		qsort(parts, writer->count, sizeof(*parts), compare_parts);
	for (size_t slot = 0, first = 0, i = 0; slot < header.slot_count; slot++, first = i) {
		struct records_piece piece;

		while (i < writer->count && parts[i].slot == slot)
			i++;
		piece = write_slot(image, writer->data, parts + first, i - first,
				   records_slot_seed(&header, slot));
		memcpy(image->data + sizeof(header) + slot * sizeof(piece), &piece, sizeof(piece));
	}
	return 0;
}

int records_finish(struct records_writer *writer, char **file, size_t *size, struct error *err)
{
	struct image image = { 0 };
	int result;

	writer->failed |= ferror(writer->out);
	writer->failed |= fclose(writer->out) != 0;
	result = writer->failed ? fail_memory(err) : lay_out(writer, &image, err);
	for (size_t i = 0; i < writer->count; i++)
		free(writer->parts[i].key);
	free(writer->parts);
	free(writer->data);
	*file = image.data;
	*size = image.size;
	return result;
}
