/*
 * How a sandbox shares the machine: its weight, its caps on I/O, and its pool's caps. Root sets
 * them, at each login and at `reload`; the supervisor has no part in it.
 */
#pragma once

#include "launch/cgroup/tree.h"
#include "lib/spec/spec.h"

/* Whether the specification gives the setting a value that only a cgroup can hold. */
bool share_is_asked(const struct spec *spec, enum setting_id id);

/* The same, or the setting is `cgroup` and requires one. */
bool share_needs_cgroup(const struct spec *spec, enum setting_id id);

/* Whether the setting is one of those. */
bool share_governs(enum setting_id id);

/* Why no sandbox on this host can have that setting, or NULL. */
const char *share_lack(enum setting_id id);
/* The same, given also the value of `cgroup`; and given a sandbox's cgroup. */
const char *share_lack_for(const struct spec *spec, enum setting_id id);
const char *share_lack_in(const struct cgroup_id *cgroup, enum setting_id id);

#define BEGAN_WITHOUT_CGROUP "the running sandbox began without a cgroup"
#define BEGAN_OUTSIDE_POOL                                                                         \
	"the running sandbox began outside that pool, and `sandlock stop` must end it"

/* What a cgroup holds of a setting that a pool may give. SETTING_OFF for no cap. */
int64_t share_read(int dir, enum setting_id id);

/* Fails, and says how, if the kernel holds another weight, cap on I/O or cap of the pool. */
MUST_CHECK int share_verify(const struct cgroup_id *cgroup, const struct spec *spec,
			    enum setting_id id, struct error *err);

/* Each brings the cgroup in line with the specification, whatever it held before. */
MUST_CHECK int share_set_weight(const struct cgroup_id *id, const struct spec *spec,
				int64_t deadline, struct error *err);
MUST_CHECK int share_set_io(const struct cgroup_id *id, const struct spec *spec, struct error *err);

/* The same for the pool that the sandbox is in. `caps` is indexed by setting. */
MUST_CHECK int share_set_pool(const struct cgroup_id *id, const int64_t *caps, int64_t deadline,
			      struct error *err);
