/*
 * Writing and reading samples. A record of use may have one of details right before it. That takes
 * the command's name, and the details that seldom change, from earlier records, which are written
 * only when they differ from the last of their kind, and anew after each record of limits.
 */
#include "lib/state/history/samples.h"

#include <string.h>

#include "lib/base/checksum.h"
#include "lib/base/fd.h"

#define NAME_SLOTS 7
#define PART_SIZE 14

/* The upper half of a kind is the format's version. */
enum {
	KIND_USE = 0x10,
	KIND_LIMITS,
	KIND_TRIAL_LIMITS,
	KIND_DETAILS = 0x20, /* this and the next have a kind for each slot of names */
	KIND_NAME = KIND_DETAILS + NAME_SLOTS,
	KIND_STEADY = KIND_NAME + NAME_SLOTS,
	KIND_NEWER = 0x30
};

#define CPU_BITS 24
#define CPU_MAX ((1 << CPU_BITS) - 1)

/* Its size divides a page's, so a full disk or a crash cannot leave half of one. */
struct record {
	uint32_t time, memory_kib, cpu_and_seconds;
	uint16_t processes;
	uint8_t kind, check;
};

_Static_assert(sizeof(struct record) == 16, "the stored size of a sample");

_Static_assert(ARRAY_SIZE(((struct history_parts *)0)->steady) == DETAIL_COUNT - DETAIL_LOGINS,
	       "the steady details");

/* Where each detail lies, in the record of details and then in the steady one. */
static const struct {
	uint8_t at, size, unit_bits;
} places[DETAIL_COUNT] = { { 0, 2, 10 },  { 2, 2, 10 }, { 4, 2, 0 },   { 6, 2, 10 }, { 8, 2, 0 },
			   { 10, 1, 0 },  { 11, 1, 0 }, { 12, 1, 0 },  { 14, 2, 0 }, { 16, 2, 0 },
			   { 18, 2, 10 }, { 20, 2, 0 }, { 22, 2, 10 }, { 24, 2, 0 }, { 26, 2, 0 } };

/* The last byte of the details is the fifteenth of the name. */
#define NAME_END (PART_SIZE - 1)
#define MANTISSA_BITS 11
#define MANTISSA (1 << MANTISSA_BITS)

static uint8_t check_of(const struct record *r)
{
	uint32_t sum = (r->time * 0x9e3779b1U) ^ (r->memory_kib * 0x85ebca6bU) ^
		       (r->cpu_and_seconds * 0xc2b2ae35U) ^
		       (((uint32_t)r->processes << 8 | r->kind) * 0x27d4eb2fU);

	return (uint8_t)(sum >> 24);
}

static uint32_t clamp(int64_t value, int64_t most)
{
	return (uint32_t)MIN(MAX(value, 0), most);
}

/* Five bits of exponent and eleven of mantissa, low byte first. All ones stand for -1. */
static void pack_details(unsigned char *out, const int64_t *details)
{
	for (size_t i = 0; i < DETAIL_COUNT; i++) {
		int64_t code = MIN(MAX(details[i], 0) >> places[i].unit_bits, KIB * GIB),
			shifts = 0;

		for (; code >= 2 * (int64_t)MANTISSA; shifts++)
			code /= 2;
		code = details[i] < 0 ? UINT16_MAX : code + shifts * MANTISSA;
		for (int byte = 0; byte < places[i].size; byte++)
			out[places[i].at + byte] = (unsigned char)(code >> 8 * byte);
	}
}

/* A report reads tens of millions of samples, hence the unrolling. */
static inline int64_t unpack(const unsigned char *part, enum sample_detail i)
{
	const unsigned char *in = part + places[i].at % PART_SIZE;
	int64_t code = in[0] | (places[i].size == 2 ? in[1] << 8 : 0);
	int64_t shifts = MAX((code >> MANTISSA_BITS) - 1, 0);

	return code == (1 << 8 * places[i].size) - 1
		       ? -1
		       : (code - shifts * MANTISSA) << (shifts + places[i].unit_bits);
}

static void keep_part(struct history_parts *parts, const struct record *record)
{
	memcpy(parts->latest[record->kind % 16], record, sizeof(*record));
	parts->detail = record->kind < KIND_NAME ? record->kind : 0;
	if (record->kind != KIND_STEADY)
		return;
#pragma GCC unroll 8
	for (enum sample_detail i = DETAIL_LOGINS; i < DETAIL_COUNT; i++)
		parts->steady[i - DETAIL_LOGINS] = unpack((const void *)record, i);
}

static void unpack_details(const struct history_parts *parts, struct history_sample *sample)
{
	const unsigned char *details = parts->latest[parts->detail % 16];

	memset(sample->detail, 0xff, sizeof(sample->detail));
	memset(sample->command, 0, sizeof(sample->command));
	if (!parts->detail)
		return;
#pragma GCC unroll 8
	for (enum sample_detail i = 0; i < DETAIL_LOGINS; i++)
		sample->detail[i] = unpack(details, i);
	if (parts->latest[KIND_STEADY % 16][PART_SIZE])
		memcpy(sample->detail + DETAIL_LOGINS, parts->steady, sizeof(parts->steady));
	memcpy(sample->command, parts->latest[(parts->detail + NAME_SLOTS) % 16], PART_SIZE);
	sample->command[PART_SIZE] = (char)details[NAME_END];
}

/* Returns how many records it added: 0 or 1. */
static size_t add_part(struct record *out, struct history_parts *written, int kind,
		       const void *data)
{
	memcpy(out, data, PART_SIZE);
	out->kind = (uint8_t)kind;
	out->check = check_of(out);
	if (kind >= KIND_NAME && memcmp(written->latest[kind % 16], out, sizeof(*out)) == 0)
		return 0;
	memcpy(written->latest[kind % 16], out, sizeof(*out));
	return 1;
}

static size_t add_parts(struct record *out, struct history_parts *written,
			const struct history_sample *sample)
{
	int slot = (int)(checksum_of(sample->command, PART_SIZE) % NAME_SLOTS);
	unsigned char packed[2 * PART_SIZE];
	size_t count = add_part(out, written, KIND_NAME + slot, sample->command);

	pack_details(packed, sample->detail);
	packed[NAME_END] = (unsigned char)sample->command[PART_SIZE];
	count += add_part(out + count, written, KIND_STEADY, packed + PART_SIZE);
	return count + add_part(out + count, written, KIND_DETAILS + slot, packed);
}

int history_sample_append(int fd, struct history_parts *written,
			  const struct history_sample *sample)
{
	struct record record = {
		.time = clamp(sample->time, UINT32_MAX),
		.memory_kib = clamp(sample->of[FIGURE_MEMORY] / KIB, UINT32_MAX),
		.cpu_and_seconds = clamp(sample->of[FIGURE_CPU], CPU_MAX) |
				   clamp(sample->seconds, UINT8_MAX) << CPU_BITS,
		.processes = (uint16_t)clamp(sample->of[FIGURE_PROCESSES], UINT16_MAX),
		.kind = !sample->limits	   ? KIND_USE
			: sample->enforced ? KIND_LIMITS
					   : KIND_TRIAL_LIMITS,
	};
	const off_t size = sizeof(record);
	struct record records[5] = { 0 };
	size_t count = 1, length;
	struct stat file;

	if (fstat(fd, &file) < 0 ||
	    history_drop_before(fd, history_excess(&file) / size * size) < 0)
		return -1;
	/* Another supervisor may have written meanwhile, or the last write may have failed. */
	if (sample->limits || written->end != file.st_size)
		memset(written, 0, sizeof(*written));
	if (!sample->limits)
		count += add_parts(records + count, written, sample);
	record.check = check_of(&record);
	records[count++] = record;
	/* The first record is padding: damage to the file's length must not shift all that follows.
	 */
	length = (count - 1) * sizeof(record) + (size_t)((size - file.st_size % size) % size);
	written->end = file.st_size + (off_t)length;
	return fd_write_all(fd, (char *)(records + count) - length, length);
}

bool history_sample_next(struct history_reader *reader, struct history_sample *sample)
{
	struct history_parts *parts = &reader->parts;
	struct record record;

	for (;;) {
		bool whole;

		while (reader->size - reader->used < sizeof(record))
			if (!history_reader_fill(reader))
				return false;
		memcpy(&record, reader->buffer + reader->used, sizeof(record));
		history_reader_skip(reader, sizeof(record));
		if (reader->after_hole && !record.kind && !record.time)
			continue;
		reader->after_hole = false;
		whole = record.check == check_of(&record);
		if (whole && record.kind >= KIND_USE && record.kind <= KIND_TRIAL_LIMITS)
			break;
		if (whole && record.kind >= KIND_DETAILS && record.kind <= KIND_STEADY) {
			keep_part(parts, &record);
			continue;
		}
		++*(whole && record.kind >= KIND_NEWER ? &reader->newer : &reader->damaged);
		/* It may have been a name, and no name is better than a wrong one. */
		memset(parts, 0, sizeof(*parts));
	}
	sample->time = record.time;
	sample->limits = record.kind != KIND_USE;
	sample->enforced = record.kind == KIND_LIMITS;
	sample->seconds = (int)MAX(record.cpu_and_seconds >> CPU_BITS, 1);
	sample->of[FIGURE_MEMORY] = record.memory_kib * KIB;
	sample->of[FIGURE_CPU] = record.cpu_and_seconds & CPU_MAX;
	sample->of[FIGURE_PROCESSES] = record.processes;
	unpack_details(parts, sample);
	parts->detail = 0;
	return true;
}
