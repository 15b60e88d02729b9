/* The per-process part of a ticket: rlimits, priority, cores and privileges. */
#pragma once

#include "lib/enter/ticket.h"

/* Standard input, output and error, and one for the loader. A host needs some of its own too. */
#define MIN_FILES_RUN 4
#define MIN_FILES_LOGIN 8

/* The rlimit for a setting that is on. */
int64_t rlimits_value(const struct spec *spec, enum setting_id id);

/*
 * Whatever this host would refuse at entry is found here, where the user can still be told why.
 * The caller must have the limits and capabilities of the process that will enter.
 */
MUST_CHECK int rlimits_plan(const struct spec *spec, struct ticket *ticket, struct error *err);
