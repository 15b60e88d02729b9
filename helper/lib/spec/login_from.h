/* login_from: the addresses from which an account's logins are taken. */
#pragma once

#include "lib/base/destination.h"
#include "lib/spec/settings.h"

/* Stands for the logins that have no remote address. */
#define LOGIN_FROM_LOCAL "local"

MUST_CHECK int login_from_check(const char *item, struct error *err);

/* False for an item that is no address and no range. */
bool login_from_range(const char *item, struct destination *range);

/* `list` is the setting. `from` is one address, or NULL for a login that has none. */
bool login_from_takes(const struct setting_value *list, const struct destination *from);

/* The same, with the reason. That goes into the history, so it never names the address. */
MUST_CHECK int login_from_admit(const struct setting_value *list, const struct destination *from,
				struct error *err);
