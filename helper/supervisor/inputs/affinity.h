/* cpu_cores: a program may move within its cores, but not out of them. */
#pragma once

#include "supervisor/state/sandbox.h"

void affinity_request(struct sandbox *sandbox, struct login *login, const struct call *call);
