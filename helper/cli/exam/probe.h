/* Trying files as an account would, from inside its real file walls. For root. */
#pragma once

#include "lib/spec/spec.h"

#define PROBE_MAX_PATHS 10000

struct probe_list {
	char **paths;
	size_t count;
};

void probe_list_free(struct probe_list *list);
#define AUTO_PROBE_LIST __attribute__((cleanup(probe_list_free)))

/* Adds the regular files at or beneath a path. More than PROBE_MAX_PATHS in all are an error. */
MUST_CHECK int probe_list_add(struct probe_list *list, const char *top, struct error *err);

/*
 * Returns, for each path, whether it can be opened for reading, and after those whether the workdir
 * can be listed and written. Without `confined`, only file modes count. The account's own sandbox
 * and workspace are not touched. The caller frees the result.
 */
bool *probe_paths(const struct spec *spec, bool confined, const struct probe_list *list,
		  struct error *err);
