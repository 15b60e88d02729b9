/* Copying a workspace out. */
#pragma once

#include "cli/workspace/changes.h"
#include "cli/workspace/manifest.h"

struct export
{
	bool whole;		   /* all of the tree, and not only the changes */
	struct manifest *manifest; /* or NULL */
};

/* Opens the folder `path`, or that of `account` within it, after making them if need be. */
int export_open_folder(const struct workspace *workspace, const char *path, const char *account,
		       struct error *err);

/* Returns the number of files. If none was left out, and no manager asked, it counts as exported.
 */
int64_t export_workspace(struct workspace *workspace, const struct clearance *clearance,
			 const struct export *export, int to, struct error *err);
