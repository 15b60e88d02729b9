/* A file that is written, in one step, after a command that cannot be trusted has run. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "lib/base/error.h"

struct output {
	const char *path, *name;
	int stream;	       /* of a pipe, a device or /dev/fd/N; otherwise -1 */
	char folder[PATH_MAX]; /* canonical */
	struct stat found;     /* the folder, as it was */
};

/* Fails if it could not be written later. The command does not inherit a /dev/fd/N. */
MUST_CHECK int output_open(struct output *output, const char *path, struct error *err);

/* Removes an earlier file, so that it cannot be taken for the new one. */
MUST_CHECK int output_clear(const struct output *output, struct error *err);

/* Replaces whatever has the name by now, and follows no link that has appeared. */
MUST_CHECK int output_write(struct output *output, const char *text, struct error *err);
