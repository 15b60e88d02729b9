/* The part of `sandlock check` about sharing the machine: pools, weights and caps on I/O. */
#pragma once

#include "cli/check/check_parts.h"

/* For each account that is confined, and each rule that matches nobody. */
void check_sharing(struct check *check, const struct spec *spec);

/* Its step for an account in a pool, under systemd. */
void check_slices(struct check *check, const struct spec *spec);

/* After the last of them. */
void check_overcommit(struct check *check);
