/* What running sandboxes lack of their policy: finding it, and showing it. */
#pragma once

#include "cli/sandboxes/inventory.h"

/*
 * Corrects the report's list, which tells how each login began, by what the sandbox's cgroup holds
 * now. `spec` is what the policy now asks, or NULL if that is not known.
 */
void degraded_judge(const struct target *target, const struct spec *spec);

/* Adds `degraded` and `lacks`. */
void degraded_describe(json_object *json, const struct target *target);

/* A line for each thing that the target lacks. */
void degraded_print_status(const struct target *target);

/* A table with a row for each setting and cause, if there is any. */
MUST_CHECK int degraded_print_table(const struct inventory *inventory, struct error *err);
