/* The account that the supervisors of logins run as. */
#include "lib/protocol/system_account.h"

#include <pwd.h>

int system_account_find(struct system_account *account, struct error *err)
{
	const struct passwd *entry = getpwnam(SANDLOCK_ACCOUNT);

	if (!entry || entry->pw_uid == 0)
		return fail(err,
			    "the system account " SANDLOCK_ACCOUNT " is missing; create it with "
			    "`useradd --system --user-group " SANDLOCK_ACCOUNT "`");
	*account = (struct system_account){ entry->pw_uid, entry->pw_gid };
	return 0;
}
