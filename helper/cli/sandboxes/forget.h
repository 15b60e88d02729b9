/* What `forget` shares with `remove` and `account-changed`. */
#pragma once

#include "cli/action/action.h"

/* Fails if the account has work that was never exported: in that `run`, or with NULL in any. */
MUST_CHECK int check_exported(const char *state_dir, const char *account, const char *run,
			      bool stopped, struct error *err);

/* Takes a uid's rights and overrides, but not those of the `successor`, who has it now, if any. */
MUST_CHECK int uid_release(const struct cli *cli, uid_t uid, const char *successor,
			   struct error *err);
