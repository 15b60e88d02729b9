/* What stands in the way of applying a workspace's changes to its folder. */
#pragma once

#include "lib/base/rights.h"
#include "lib/workspace/workspace.h"

/*
 * Prints each path under which the folder has changed since the workspace was made, and each that
 * the user could not read and would destroy. Fails if there is one.
 */
MUST_CHECK int conflicts_check(struct workspace *workspace, const struct rights *user, int folder,
			       struct error *err);
