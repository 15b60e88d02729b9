/* A workspace as a file system. The caller is in a mount namespace of its own. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/rights.h"
#include "lib/state/workspace/denied.h"
#include "lib/state/workspace/image.h"
#include "lib/state/workspace/workspace.h"

struct overlay {
	/* In. */
	struct workspace workspace;
	const struct rights *user;
	struct denied_paths denied;
	int lower;	  /* the workdir */
	int64_t max_disk; /* or SETTING_OFF */
	bool for_import;
	/* Out. */
	char warning[256];
	bool unsupported; /* it failed because of what the host lacks */
};

/* A detached mount for the user to work in. The workspace is made if it does not exist. */
int overlay_create(struct overlay *overlay, struct error *err);

/*
 * As overlay_create(), but the stored changes, if there are any, are only read. What is written
 * lies in memory, up to max_disk, and goes with the mount.
 */
int overlay_create_scratch(struct overlay *overlay, bool exists, struct error *err);

/* For a workspace that is mounted already: applies a changed max_disk. */
MUST_CHECK int overlay_rejoin(struct overlay *overlay, struct error *err);

/* A workspace, opened to be read. It may be in use meanwhile. */
struct inspection {
	int seen;	/* a detached, read-only mount of the changes over what the user may read */
	int unfiltered; /* the same over all of the folder: only to tell what `seen` lacks */
	int upper;	/* the changes alone */
};

void inspection_close(struct inspection *inspection);
#define AUTO_INSPECTION __attribute__((cleanup(inspection_close)))
#define INSPECTION_INIT                                                                            \
	{                                                                                          \
		-1, -1, -1                                                                         \
	}

/* A detached, read-only mount of a workdir on a file server, in which root reads as the user. */
int overlay_mount_original(const struct overlay *overlay, struct error *err);

/* It takes the workspace, user, denied and lower. With `closed`, the user may read none of that. */
MUST_CHECK int overlay_inspect(struct overlay *overlay, bool closed, struct inspection *inspection,
			       struct error *err);

/*
 * A plain overlay shows root's files as root's, so the user cannot edit them. The skeleton is a
 * layer between the folder and the changes that gives the user what they can already read.
 */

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
