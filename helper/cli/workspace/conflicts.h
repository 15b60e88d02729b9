/* What stands in the way of applying a workspace's changes to its folder. */
#pragma once

#include "cli/workspace/changes.h"

/*
 * Prints each path under which the folder has changed since the workspace was made, and each that
 * is closed to the user and would be copied, added to or destroyed. Fails if there is one.
 */
MUST_CHECK int conflicts_check(struct workspace *workspace, const struct clearance *clearance,
			       int folder, struct error *err);
