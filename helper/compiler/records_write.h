/* Making a file of records. */
#pragma once

#include "lib/policy/records.h"

struct records_writer {
	FILE *out; /* where the bytes of the last record begun go */
	char *data;
	size_t size;
	struct record_part *parts;
	size_t count;
	bool failed;
};

MUST_CHECK int records_start(struct records_writer *writer, struct error *err);

/* Returns writer->out. A record that is begun again goes on where it ended. */
FILE *records_begin(struct records_writer *writer, char kind, const char *name);

/* Frees the writer. The caller frees *file. */
MUST_CHECK int records_finish(struct records_writer *writer, char **file, size_t *size,
			      struct error *err);
