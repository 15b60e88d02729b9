/* The reserve, which logins get that begin while the sandbox is full or overloaded. */
#pragma once

#include "supervisor/state/sandbox.h"

/* If a new poll shows that the trouble is over, makes those logins ordinary ones. */
void reserve_take_back(struct sandbox *sandbox);

/* True if one of their processes was running, or waiting to, when it was last sampled. */
bool reserve_wants_cpu(const struct sandbox *sandbox);
