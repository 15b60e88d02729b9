/*
 * Becoming another account: the groups first and the uid last, each step checked. To use only an
 * account's rights over files, see rights.h. On failure each returns -1 with errno set.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/rights.h"

/* An account with no supplementary groups. */
#define IDENTITY(user, group) (&(const struct rights){ .uid = (user), .gid = (group) })
#define SAME_UID ((uid_t)-1)

/*
 * Debian and systemd give this id to no account. `nobody` would not do: whatever else runs as that,
 * such as a program being graded, could stop a resolver, and would be the master of root's
 * networks.
 */
#define UNUSED_ID 65533

MUST_CHECK int identity_become(const struct rights *who);

/* The capabilities stay permitted, for the caller to choose among with caps_set(). */
MUST_CHECK int identity_become_with_caps(const struct rights *who);

/* The real and saved uids are `guard`, so that the account can neither signal nor trace us. */
MUST_CHECK int identity_become_guarded(const struct rights *who, uid_t guard);

/* The supplementary groups stay as they are. */
MUST_CHECK int identity_set_ids(uid_t uid, gid_t gid);

/* For a process that already has the right groups. Any of the three may be SAME_UID. */
MUST_CHECK int identity_set_uids(uid_t real, uid_t effective, uid_t saved);

/* Finds the account that supervisors and firewalls run as, and says in `err` why it cannot. */
MUST_CHECK int system_account_find(struct rights *account, struct error *err);
