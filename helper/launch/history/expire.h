/* Deleting what is older than the policy's `history`. */
#pragma once

#include "lib/history/ledger.h"

/* Goes through all accounts. Trouble is logged. */
void history_expire(int store, const struct ledger *ledger);

/* The same in a process of its own, so that no login waits for it. */
void history_expire_later(int store, const struct ledger *ledger);
