/* The accounts of a group, and of the host, as far as a directory lets them be listed. */
#pragma once

#include "lib/base/array.h"

#define MEMBERS_HIDDEN 1
#define MEMBERS_CAUSES "sssd has ignore_group_members, or it is their primary group, or it is empty"
/* A format, for a @group. */
#define MEMBERS_NO_MANAGERS                                                                        \
	"%s gives nobody any rights, as the directory lists none of its members (" MEMBERS_CAUSES  \
	")"

/* Adds the accounts that the host lists and, for root, those that have had a sandbox here. */
MUST_CHECK int members_add_all(struct string_set *names, struct error *err);

/* Adds the group's members. MEMBERS_HIDDEN, with a sentence in `err`, if it may have more. */
MUST_CHECK int members_add(struct string_set *names, const char *group, struct error *err);

/* True of a group from a directory that lists no members. */
bool members_are_unlisted(const char *group);

/* True if sssd's settings, which only root can read, have ignore_group_members. */
bool members_are_ignored(void);
