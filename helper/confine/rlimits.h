/* The per-process part of a ticket: rlimits, priority, cores and privileges. */
#pragma once

#include "confine/ticket.h"

/*
 * Whatever this host would refuse at entry is found here, where the user can still be told why.
 * The caller must have the limits and capabilities of the process that will enter.
 */
MUST_CHECK int rlimits_plan(const struct spec *spec, struct ticket *ticket, struct error *err);
