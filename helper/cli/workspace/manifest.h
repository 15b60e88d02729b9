/* The list of what an export has collected, and of those who never came. */
#pragma once

#include "cli/common/cli.h"
#include "cli/workspace/changes.h"

struct manifest {
	const char *path;
	int folder; /* that holds it */
	json_object *accounts, *absent;
	/* Of the latest account. */
	json_object *files, *deleted, *closed;
	int64_t holes_left;
	void *hashes; /* a tree of those of files with several names */
};

/* Finds out, before anything is exported, whether the file can be written. */
MUST_CHECK int manifest_open(struct manifest *manifest, const char *path, struct error *err);

void manifest_add_absent(struct manifest *manifest, const char *account);
void manifest_add_account(struct manifest *manifest, const char *account);
void manifest_add_closed(struct manifest *manifest, const char *path);

/* After the entry has been copied beneath `top`: the hash is of the copy. -1 with errno set. */
MUST_CHECK int manifest_add_change(struct manifest *manifest, const struct change *change, int top);

/* Writes it in one step, and releases it. */
MUST_CHECK int manifest_close(struct manifest *manifest, struct error *err);
