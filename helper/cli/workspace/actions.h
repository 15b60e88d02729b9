/* Copying files out of a workspace, into it, and from it to its folder. */
#pragma once

#include "cli/workspace/changes.h"
#include "cli/workspace/choice.h"
#include "lib/spec/spec.h"
#include "lib/state/workspace/workspace.h"

/*
 * Copies the changes, or the `whole` trees, to `folder`; those of many accounts to a folder each.
 * `manifest` is a path, or NULL. The caller is left in a new mount namespace. If no file was left
 * out, and no manager asked, a workspace counts as exported.
 */
MUST_CHECK int export_each(struct choice choice, const struct policy *policy, const char *folder,
			   const char *manifest, bool whole, struct error *err);

/*
 * Copies the tree `from` in as the account's own, and returns the number of files. A workspace that
 * does not exist is made, with the specification's max_disk. No sandbox may be using it.
 */
int64_t import_workspace(const struct workspace *workspace, const struct spec *spec,
			 const char *from, struct error *err);

/*
 * Applies the changes to the folder, or finishes a commit that was cut short, and deletes the
 * workspace. Returns the number of files put in place. No sandbox may be using it.
 */
int64_t commit_workspace(struct workspace *workspace, const struct read_access *read_access,
			 struct error *err);

/*
 * Prints each path under which the folder has changed since the workspace was made, and each that
 * is closed to the user and would be copied, added to or destroyed. Fails if there is one.
 */
MUST_CHECK int conflicts_check(struct workspace *workspace, const struct read_access *read_access,
			       int folder, struct error *err);
