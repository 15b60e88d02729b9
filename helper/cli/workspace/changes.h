/* What a workspace has changed. No link of the user's is ever followed. */
#pragma once

#include <sys/stat.h>

#include "lib/base/rights.h"
#include "lib/state/workspace/denied.h"

/* How the name of a commit's staging folder begins. At the top of a workdir it is no change. */
#define CHANGES_STAGING ".sandlock-commit-"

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
	bool closed; /* in the folder itself, this path is closed to the account */
};

/* What a workspace's account may read of the folder. */
struct read_access {
	struct rights user;
	struct denied_paths denied;
	bool unknown; /* the policy fails for the account, so any of the folder may be denied */
};

struct changes {
	const struct read_access *read_access; /* changes_walk() visits nothing beyond it */
	bool whole;			       /* also visit what is unchanged */
	/* Folders come before what is in them. -1 with errno set reports a problem and goes on. */
	int (*visit)(const struct change *change, void *context);
	void *context;
	/* Optional. It is told each path that is left out because it is closed to the account. */
	void (*withhold)(const char *path, void *context);
	size_t problems, withheld; /* each has been printed */
};

/* Moves the caller to the mount namespace that the functions below need. */
MUST_CHECK int changes_prepare(struct error *err);

/* Visits the changes in name order. A workspace that does not exist has none. */
MUST_CHECK int changes_walk(struct workspace *workspace, struct changes *changes,
			    struct error *err);

/* Visits all that is in a plain folder, as added. Problems are printed under the account's name. */
void changes_walk_tree(int top, const char *account, struct changes *changes);

/* Whether the entry's own mode and ACL let the user read it. In doubt, they do not. */
bool changes_is_visible(const struct rights *user, int dir, const char *name);

/* The folder beneath `top` that holds `path`. -1 with errno set. */
int changes_open_parent(int top, const char *path);
