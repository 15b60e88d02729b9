/* The seccomp filter: what is denied, and what the supervisor is told about. */
#pragma once

#include <seccomp.h>

#include "launch/builder/walls.h"

/* Not under state_dir: they serve every policy. */
#define STORED_FILTERS DEFAULT_STATE_DIR "/.filters"

/* An operation of keyctl() that no kernel has. With it, a run asks what its login may do. */
#define KEYCTL_PROBE INT32_MAX

uint32_t filter_traps(const struct spec *spec);

/*
 * Compiles the filter into the ticket, whose cores must be set. Unless `folder` is NULL, a filter
 * of the same rules is taken from there, or else left there.
 */
MUST_CHECK int filter_build(const struct spec *spec, const struct walls *walls,
			    struct ticket *ticket, const char *folder, struct error *err);

/* True if the built-in deny list has the call, with these first arguments. */
bool filter_denies_by_default(const char *call, const uint64_t *args);
