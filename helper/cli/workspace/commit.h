/* Applying a workspace's changes to its folder. */
#pragma once

#include "lib/base/rights.h"
#include "lib/workspace/workspace.h"

/*
 * Applies them, or finishes a commit that was cut short, and deletes the workspace. Returns the
 * number of files put in place. No sandbox may be using it.
 */
int64_t commit_workspace(struct workspace *workspace, const struct rights *user, struct error *err);
