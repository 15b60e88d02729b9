/*
 * A plain overlay shows root's files as root's, so the user cannot edit them. The skeleton is a
 * layer between the folder and the changes that gives the user what they can already read.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/rights.h"
#include "lib/workspace/denied.h"

/*
 * Returns a detached tmpfs with the skeleton of `lower`. *left_out counts the files that an
 * ordinary user, whose skeleton must hold real copies, had no room for.
 */
int skeleton_build(int lower, const struct rights *user, const struct denied_paths *denied,
		   size_t *left_out, struct error *err);

/*
 * For root's reading of a workspace: only the folders, and a barrier in the place of whatever is
 * closed to the user. A file that would take its contents from behind one cannot be looked up.
 * With `lower` -1 it is empty.
 */
int skeleton_build_barriers(int lower, const struct rights *user, const struct denied_paths *denied,
			    struct error *err);

#define SKELETON_BARRIER_MODE S_IFIFO
