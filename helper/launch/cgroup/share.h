/*
 * How a sandbox shares the machine: its weight, its caps on I/O, and its pool's caps. Root sets
 * them, at each login and at `reload`; the supervisor has no part in it.
 */
#pragma once

#include "launch/cgroup/tree.h"
#include "lib/spec/spec.h"

/* Whether the specification gives the setting a value that only a cgroup can hold. */
bool share_is_asked(const struct spec *spec, enum setting_id id);

/* Why no sandbox on this host can have that setting, or NULL. */
const char *share_lack(enum setting_id id);

/* Each brings the cgroup in line with the specification, whatever it held before. */
MUST_CHECK int share_set_weight(const struct cgroup_id *id, const struct spec *spec,
				int64_t deadline, struct error *err);
MUST_CHECK int share_set_io(const struct cgroup_id *id, const struct spec *spec, struct error *err);

/* The same for the pool that the sandbox is in. `caps` is indexed by setting. */
MUST_CHECK int share_set_pool(const struct cgroup_id *id, const int64_t *caps, int64_t deadline,
			      struct error *err);
