/* An account's disk quotas, as `status` shows them. */
#pragma once

#include "cli/common/disks.h"
#include "cli/sandboxes/inventory.h"

MUST_CHECK int quotas_print(const struct disks *disks, const struct target *target,
			    struct error *err);
void quotas_add_json(const struct disks *disks, const struct target *target, json_object *json);
