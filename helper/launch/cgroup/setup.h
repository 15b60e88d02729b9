/* The `cgroup` setting, from the side that prepares a login. */
#pragma once

#include "lib/enter/ticket.h"
#include "lib/protocol/protocol.h"

/* Gives a supervisor that was just `started` its scope and its cgroup, as far as the host has them.
 */
MUST_CHECK int cgroup_set_up(const struct spec *spec, bool started, int64_t deadline,
			     struct welcome *welcome, struct ticket *ticket, struct error *err);
