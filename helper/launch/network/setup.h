/* Putting the address rules and the relay in place, once the walls' namespaces exist. */
#pragma once

#include "launch/builder/walls.h"
#include "lib/wire/client.h"

/* It does nothing for a sandbox that has never had either. */
MUST_CHECK int network_set_up(const struct spec *spec, int session, const struct welcome *welcome,
			      struct walls *walls, struct ticket *ticket, int64_t deadline,
			      struct error *err);
