/*
 * A workspace's folder:
 *   record   what struct workspace holds, and the format's version
 *   data/    upper/ and work/ of the overlay, without max_disk
 *   image    an ext4 file system that holds those two, with max_disk; it wins if both exist
 *   runs     empty; each unnamed run that has the workspace mounted keeps a shared lock on it
 *   denied   the paths of fs_denied inside the folder, if there were any at its last use
 *   baseline which files the workdir held when the workspace was made
 *   and the marks below, which are empty files
 */
#pragma once

#include "lib/state/workspace/workspace.h"

#define MARK_UNUSED "unused"	     /* made by an import, and not yet by its owner */
#define MARK_COMMITTING "committing" /* its changes are on their way into the workdir */

MUST_CHECK int record_mark(const struct workspace *workspace, int folder, const char *mark,
			   struct error *err);

bool record_has_mark(const struct workspace *workspace, const char *mark);
MUST_CHECK int record_check_not_committing(const struct workspace *workspace, struct error *err);
MUST_CHECK int record_check_owner(const struct workspace *workspace, uid_t uid, struct error *err);

/* Reads the record in workspace->path. 1, or 0 if there is none. */
MUST_CHECK int record_read(struct workspace *workspace, struct error *err);
MUST_CHECK int record_write(const struct workspace *workspace, int folder, struct error *err);

/* Returns the folder, locked until it is closed, and reads the record again. */
int record_lock(struct workspace *workspace, struct error *err);

/* The same, after making the folder if need be. */
int record_create(struct workspace *workspace, uid_t uid, struct error *err);
