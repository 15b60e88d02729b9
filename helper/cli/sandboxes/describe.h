/* A sandbox for machines: JSON, and the text format of Prometheus. */
#pragma once

#include "cli/sandboxes/inventory.h"

/* Who it is: name, user, kind and state. */
json_object *describe_identity(const struct target *target);

/* An entry of `list`, and the object of `status`. */
json_object *describe_summary(const struct target *target);
json_object *describe_detail(const struct target *target);

json_object *describe_budget(const struct budget *budget);

/* What holds the budget. */
const char *describe_mode(const struct report *report);

void describe_prometheus(const struct inventory *inventory);
