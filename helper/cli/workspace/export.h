/* Copying workspaces out. */
#pragma once

#include "cli/workspace/workspace_choice.h"

/*
 * Copies the changes, or the `whole` trees, to `folder`; those of many accounts to a folder each.
 * `manifest` is a path, or NULL. The caller is left in a new mount namespace. If no file was left
 * out, and no manager asked, a workspace counts as exported.
 */
MUST_CHECK int export_each(struct choice choice, const struct policy *policy, const char *folder,
			   const char *manifest, bool whole, struct error *err);
