/* Accounts and groups, through NSS. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/base/rights.h"

struct account {
	char *name; /* canonical: as NSS spells it */
	char *home;
	uid_t uid;
	gid_t gid;
	gid_t *groups; /* primary and supplementary */
	size_t group_count;
};

static inline struct rights account_rights(const struct account *account)
{
	return (struct rights){ account->uid, account->gid, account->groups, account->group_count };
}

/* Both look through NSS. err->errnum is ENOENT if there is no such account. */
MUST_CHECK int account_by_name(struct account *account, const char *name, struct error *err);
MUST_CHECK int account_by_uid(struct account *account, uid_t uid, struct error *err);

/* 1 if the account is in the group, 0 if not, -1 if the group does not resolve. */
MUST_CHECK int account_in_group(const struct account *account, const char *group,
				struct error *err);
bool account_has_gid(const struct account *account, gid_t gid);

/* err->errnum is ENOENT if there is no such group. */
MUST_CHECK int group_by_name(gid_t *gid, const char *name, struct error *err);
MUST_CHECK int group_with_members(gid_t *gid, char **members, const char *name, struct error *err);

/* *name is the caller's to free, and NULL if the gid has none. */
MUST_CHECK int group_name_of(char **name, gid_t gid, struct error *err);

/* The names one after another, and an empty one last. The caller frees it. */
char *group_members(char *const *names);
void account_free(struct account *account);
