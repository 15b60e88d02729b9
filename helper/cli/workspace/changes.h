/* What a workspace has changed, and copies of it. No link of the user's is ever followed. */
#pragma once

#include <sys/stat.h>

#include "lib/base/rights.h"
#include "lib/workspace/workspace.h"

enum change_kind {
	CHANGE_NONE = ' ',
	CHANGE_ADDED = 'A',
	CHANGE_MODIFIED = 'M', /* its type, its contents or whether it can be run */
	CHANGE_DELETED = 'D',
};

struct change {
	enum change_kind kind;
	const char *path; /* from the top of the workdir */
	int dir;	  /* the folder that it is in, and its name there */
	const char *name;
	struct stat status;
};

struct changes {
	const struct rights *user; /* files that were never theirs to read are passed over */
	bool whole;		   /* also visit what is unchanged */
	/* Folders come before what is in them. -1 with errno set reports a problem and goes on. */
	int (*visit)(const struct change *change, void *context);
	void *context;
	size_t problems; /* each has been printed */
};

/* Moves the caller to the mount namespace that the functions below need. */
MUST_CHECK int changes_prepare(struct error *err);

/* Visits the changes in name order. A workspace that does not exist has none. */
MUST_CHECK int changes_walk(struct workspace *workspace, struct changes *changes,
			    struct error *err);

/*
 * Copies the changes, or with `whole` all of the tree, into the folder `to`, and returns the number
 * of files. If none was left out, the workspace counts as exported at `began`.
 */
int64_t changes_export(struct workspace *workspace, const struct rights *user, bool whole, int to,
		       int64_t began, struct error *err);

/* The time now, for `began`. Every later change is stamped later, and every earlier one earlier. */
int64_t changes_now(void);
