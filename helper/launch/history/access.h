/* Who may read an account's history. */
#pragma once

#include "lib/spec/spec.h"
#include "lib/spec/uids.h"

/*
 * Opens an account's folder, and makes it if need be. A name may be given out again: the records of
 * an earlier uid then go on as NAME~UID. `uid` is 0 for an account that has gone. -1 with errno
 * set.
 */
int history_open_account(int store, const char *name, uid_t uid, bool *made);

/* The uid whose records a folder holds; 0 if it does not say. */
uid_t history_owner(int folder);

/*
 * Opens the folder to the account and its managers, and closes it to all others. With no
 * specification, for an account that has gone, only root is left. -1 with errno set on failure.
 */
MUST_CHECK int history_grant(int folder, const struct spec *spec, struct uids_memo *memo);
