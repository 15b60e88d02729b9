/* Starting the deputy of a confined manager. */
#pragma once

#include "lib/spec/account.h"
#include "lib/wire/address.h"

/* True if some `managers` in the compiled policy names the account. That grants it nothing yet. */
bool deputy_is_needed(int compiled_policy, const struct account *account);

/* One serves all logins of a sandbox, so unless that `is_new`, it may be running already. */
MUST_CHECK int deputy_start(const struct address *logins, const struct address_lock *lock,
			    pid_t supervisor, bool is_new, struct error *err);
