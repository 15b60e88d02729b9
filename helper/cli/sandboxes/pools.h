/* The pools that the sandboxes are in. Their figures and caps are read from the kernel. */
#pragma once

#include "cli/sandboxes/inventory.h"
#include "launch/cgroup/tree.h"

/* Finds the target's cgroup, and with it its pool. False if it has none. */
bool pools_locate(const struct target *target, struct cgroup_id *id);

/* Adds `pool`, its name or null, and for a member `pool_use`. */
void pools_describe(json_object *json, const struct target *target);

/* A table with a row for each pool, if there is any. */
MUST_CHECK int pools_print_table(const struct inventory *inventory, struct error *err);

/* A line for the target's pool, if it has one. */
void pools_print_status(const struct target *target);

/* A line for each pool. Returns how many there are; `out` may be NULL. */
size_t pools_print_lines(const struct inventory *inventory, FILE *out);

void pools_print_metrics(const struct inventory *inventory);
