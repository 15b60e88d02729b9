/* Writing and reading samples. */
#include "lib/state/history/samples.h"

#include <string.h>

/* The upper half of a kind is the format's version. */
enum {
	KIND_USE = 0x10,
	KIND_LIMITS,
	KIND_TRIAL_LIMITS,
	KIND_NEWER = 0x20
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

int history_sample_append(int fd, const struct history_sample *sample)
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
	char padded[2 * sizeof(record)] = "";
	struct stat file;
	size_t padding;

	if (fstat(fd, &file) < 0 ||
	    history_drop_before(fd, history_excess(&file) / size * size) < 0)
		return -1;
	record.check = check_of(&record);
	/* Damage to the file's length must not shift all that follows. */
	padding = (size_t)((size - file.st_size % size) % size);
	memcpy(padded + padding, &record, sizeof(record));
	return write(fd, padded, padding + sizeof(record)) < 0 ? -1 : 0;
}

bool history_sample_next(struct history_reader *reader, struct history_sample *sample)
{
	struct record record;

	for (;;) {
		while (reader->size - reader->used < sizeof(record))
			if (!history_reader_fill(reader))
				return false;
		memcpy(&record, reader->buffer + reader->used, sizeof(record));
		history_reader_skip(reader, sizeof(record));
		if (reader->after_hole && !record.kind && !record.time)
			continue;
		reader->after_hole = false;
		if (record.check != check_of(&record) || record.kind < KIND_USE)
			reader->damaged++;
		else if (record.kind > KIND_TRIAL_LIMITS)
			++*(record.kind >= KIND_NEWER ? &reader->newer : &reader->damaged);
		else
			break;
	}
	*sample = (struct history_sample){
		.time = record.time,
		.limits = record.kind != KIND_USE,
		.enforced = record.kind == KIND_LIMITS,
		.seconds = (int)MAX(record.cpu_and_seconds >> CPU_BITS, 1),
		.of = { record.memory_kib * KIB, record.cpu_and_seconds & CPU_MAX,
			record.processes },
	};
	return true;
}
