/* The paths of fs_denied that lie inside a workspace's folder. */
#pragma once

#include "lib/base/rights.h"
#include "lib/spec/settings.h"
#include "lib/state/workspace/workspace.h"

struct denied_paths {
	char **paths; /* from the top of the folder */
	size_t count;
};

void denied_paths_free(struct denied_paths *denied);
#define AUTO_DENIED_PATHS __attribute__((cleanup(denied_paths_free)))

/* Adds those of the setting's paths that lie beneath the folder. */
MUST_CHECK int denied_paths_add(struct denied_paths *denied, const struct workspace *workspace,
				const struct rights *user, const struct setting_value *setting,
				struct error *err);

/* Whether the path is one of them, or lies beneath one. */
bool denied_paths_cover(const struct denied_paths *denied, const char *path);

/* Work is often collected after its rule has ended, so the workspace keeps the list. */
MUST_CHECK int denied_paths_store(const struct denied_paths *denied, struct workspace *workspace,
				  struct error *err);
MUST_CHECK int denied_paths_add_stored(struct denied_paths *denied,
				       const struct workspace *workspace, struct error *err);

/* Adds those of `all` that a link or a rename among the changes in `upper` shows elsewhere. */
MUST_CHECK int denied_paths_add_aliased(struct denied_paths *denied, const struct denied_paths *all,
					int upper, struct error *err);
