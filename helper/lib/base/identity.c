/* Becoming another account. */
#include "lib/base/identity.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>

int identity_become_guarded(const struct rights *who, uid_t guard)
{
	if (setgroups(who->group_count, who->groups) < 0 ||
	    setresgid(who->gid, who->gid, who->gid) < 0)
		return -1;
	return setresuid(guard, who->uid, guard);
}

int identity_become(const struct rights *who)
{
	return identity_become_guarded(who, who->uid);
}

int identity_become_with_caps(const struct rights *who)
{
	if (prctl(PR_SET_KEEPCAPS, 1L) < 0 || identity_become(who) < 0)
		return -1;
	return prctl(PR_SET_KEEPCAPS, 0L);
}

int identity_set_ids(uid_t uid, gid_t gid)
{
	return setresgid(gid, gid, gid) < 0 ? -1 : setresuid(uid, uid, uid);
}

int identity_set_uids(uid_t real, uid_t effective, uid_t saved)
{
	return setresuid(real, effective, saved);
}

int system_account_find(struct rights *account, struct error *err)
{
	const struct passwd *entry = getpwnam(SANDLOCK_ACCOUNT);

	if (!entry || entry->pw_uid == 0)
		return fail(err,
			    "the system account " SANDLOCK_ACCOUNT " is missing; create it with "
			    "`useradd --system --user-group " SANDLOCK_ACCOUNT "`");
	*account = (struct rights){ .uid = entry->pw_uid, .gid = entry->pw_gid };
	return 0;
}
