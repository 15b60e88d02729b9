/*
 * Which files a folder held at some moment. Times are only compared for equality, so it tells what
 * has changed since then whatever the clock has done.
 */
#pragma once

#include "lib/base/rights.h"
#include "lib/state/workspace/tree.h"

/* Its name in a workspace's folder, and in a commit's staging folder. */
#define BASELINE "baseline"

struct baseline {
	struct baseline_file {
		uint64_t path, identity; /* hashes; the second is 0 for a file that came later */
		int64_t changed, links;
	} * files;
	size_t count;
};

void baseline_free(struct baseline *baseline);
#define AUTO_BASELINE __attribute__((cleanup(baseline_free)))

/* From the folder `store`. 1, or 0 if that has none. Like the next two, -1 with errno set. */
MUST_CHECK int baseline_read(struct baseline *baseline, int store);

/*
 * Notes in `store` what `folder` holds now. A file that cannot be seen will count as changed. It
 * looks as `user`, unless that is NULL, so that what is closed to them cannot slow their login.
 */
MUST_CHECK int baseline_take(int store, int folder, const struct rights *user);

/* Adds the paths that have come since it was taken, if it was, so that their deletion shows too. */
MUST_CHECK int baseline_extend(int store, int folder, const struct rights *user);

/* NULL if there was no such file. Folders are not noted. */
const struct baseline_file *baseline_find(const struct baseline *baseline, const char *path);

/* With `relinked`, it may have lost some of its other names, which counts as a change otherwise. */
bool baseline_matches(const struct baseline *baseline, const char *path, const struct stat *status,
		      bool relinked);
