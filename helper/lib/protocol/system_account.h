/* The account that the supervisors of logins run as. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

struct system_account {
	uid_t uid;
	gid_t gid;
};

MUST_CHECK int system_account_find(struct system_account *account, struct error *err);
