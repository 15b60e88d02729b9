/* A workspace as a file system. The caller is in a mount namespace of its own. */
#pragma once

#include "lib/base/rights.h"
#include "lib/workspace/image.h"
#include "lib/workspace/workspace.h"

struct overlay {
	/* In. */
	struct workspace workspace;
	const struct rights *user;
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

/* A detached, read-only mount of the changes over `lower`. It may be in use meanwhile. */
int overlay_inspect(struct workspace *workspace, int lower, struct error *err);
