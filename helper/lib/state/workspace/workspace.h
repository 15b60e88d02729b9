/*
 * Stored workspaces. Each holds one sandbox's changes to one folder. A sandbox is an account and,
 * for a named `sandlock run`, that name; `run` is NULL or "" for any other.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct workspace {
	char path[PATH_MAX]; /* the folder that stores it */
	char account[NAME_MAX + 1];
	char run[NAME_MAX + 1];
	char workdir[PATH_MAX]; /* free of links */
	uid_t uid;
	int64_t max_disk;    /* the cap that its image was last fitted to, or 0 */
	int64_t free_blocks; /* what that image would have free with no changes in it */
	int64_t exported;    /* the fingerprint of its changes at the last whole export, or 0 */
};

struct workspace_list {
	struct workspace *items;
	size_t count;
	size_t unreadable; /* records that were reported and left out */
};

/*
 * Every function takes the policy's state_dir. An ordinary user who cannot write there has a
 * store of their own in $XDG_STATE_HOME, which is then used instead.
 */

/*
 * Describes a sandbox's workspace for a folder. Returns 1 if it exists, and 0 if not; then only the
 * names and the path are filled in.
 */
MUST_CHECK int workspace_locate(struct workspace *workspace, const char *state_dir,
				const char *account, const char *run, const char *workdir,
				struct error *err);

/* All workspaces of an account, or with NULL of all accounts, sorted. The caller frees items. */
MUST_CHECK int workspace_list(const char *state_dir, const char *account,
			      struct workspace_list *list, struct error *err);

/* The bytes that its changes take, or -1. */
int64_t workspace_used(const struct workspace *workspace, struct error *err);

/* 1 if something has changed since the last export, 0 if not, -1. It may have to mount an image. */
MUST_CHECK int workspace_unexported(const struct workspace *workspace, struct error *err);

/*
 * Unnamed runs are separate sandboxes with one workspace. Each holds it for as long as the
 * descriptor that this returns is open. *taken says whether another run was holding it already.
 */
int workspace_hold(const struct workspace *workspace, bool *taken, struct error *err);

/* True if the store has a folder of that name, whatever the records in it say. */
bool workspace_name_is_taken(const char *state_dir, const char *name);

/* Files the workspaces of a stopped account under another name, which must have none. */
MUST_CHECK int workspace_rename(const char *state_dir, const char *account, const char *name,
				struct error *err);

/* Deletes it. Wherever that is cut short, the workspace is whole or gone. */
MUST_CHECK int workspace_delete(const struct workspace *workspace, struct error *err);

/* Frees the room of those whose deletion was cut short. */
MUST_CHECK int workspace_clear_deleted(const char *state_dir, struct error *err);

/* Deletes every workspace of a sandbox that has been stopped. Returns how many, or -1. */
MUST_CHECK int workspace_remove(const char *state_dir, const char *account, const char *run,
				struct error *err);
