/* Having a workspace to oneself, in order to change it from outside. */
#pragma once

#include "lib/protocol/address.h"
#include "lib/workspace/workspace.h"

struct exclusive {
	struct address_lock lock; /* keeps logins and named runs from starting */
	int hold;
};

#define EXCLUSIVE_INIT                                                                             \
	{                                                                                          \
		ADDRESS_LOCK_INIT, -1                                                              \
	}
#define AUTO_EXCLUSIVE __attribute__((cleanup(exclusive_release)))

/* Fails if a sandbox is using it. `uid` is its owner's. */
MUST_CHECK int exclusive_take(struct exclusive *exclusive, const struct workspace *workspace,
			      uid_t uid, const char *runtime_dir, struct error *err);
void exclusive_release(struct exclusive *exclusive);
