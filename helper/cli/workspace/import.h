/* Putting files into a workspace. */
#pragma once

#include "lib/spec/spec.h"
#include "lib/workspace/workspace.h"

/*
 * Copies the tree `from` in as the account's own, and returns the number of files. A workspace that
 * does not exist is made, with the specification's max_disk. No sandbox may be using it.
 */
int64_t import_workspace(const struct workspace *workspace, const struct spec *spec,
			 const char *from, struct error *err);
