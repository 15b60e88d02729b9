/* A workspace as a file system. The caller is in a mount namespace of its own. */
#pragma once

#include "lib/base/rights.h"
#include "lib/workspace/denied.h"
#include "lib/workspace/image.h"
#include "lib/workspace/workspace.h"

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

/* It takes the workspace, user, denied and lower. With `closed`, the user may read none of that. */
MUST_CHECK int overlay_inspect(struct overlay *overlay, bool closed, struct inspection *inspection,
			       struct error *err);
