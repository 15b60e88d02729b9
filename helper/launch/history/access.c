/* Who may read an account's records. */
#include "launch/history/access.h"

#include <linux/posix_acl.h>

#include "lib/base/acl.h"
#include "lib/protocol/managers.h"

int history_grant(int folder, const struct spec *spec)
{
	uid_t readers[MANAGERS_MAX + 1] = { spec ? spec->account.uid : 0 };
	struct error err;
	ssize_t managers =
		spec ? managers_find(spec_value(spec, SET_MANAGERS), readers[0], readers + 1, &err)
		     : 0;

	if (managers < 0) {
		errno = err.errnum;
		return -1;
	}
	return acl_grant(folder, ACL_READ | ACL_EXECUTE, readers,
			 spec ? 1 + (size_t)MIN(managers, MANAGERS_MAX) : 0);
}
