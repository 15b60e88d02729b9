/* Applying a workspace's changes to its folder. */
#pragma once

#include "cli/workspace/changes.h"

/*
 * Applies them, or finishes a commit that was cut short, and deletes the workspace. Returns the
 * number of files put in place. No sandbox may be using it.
 */
int64_t commit_workspace(struct workspace *workspace, const struct clearance *clearance,
			 struct error *err);
